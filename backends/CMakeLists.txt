add_library(backends STATIC backends.cc)
target_link_libraries(backends PUBLIC hal)
