add_library(http_module MODULE module.cc)
target_link_libraries(http_module PRIVATE PkgConfig::httplib)
target_link_options(http_module PRIVATE -s)
embed(http http_module ${CMAKE_CURRENT_BINARY_DIR}/libhttp_module.so)

add_library(http STATIC send.cc)
target_link_libraries(http PUBLIC hal PRIVATE http_image base)
