add_library(config STATIC config.cc yaml_entry.cc)
target_link_libraries(config PUBLIC hal PRIVATE yaml)
