add_library(config STATIC config.cc reloader.cc yaml_entry.cc)
target_link_libraries(config PUBLIC base PRIVATE yaml)
