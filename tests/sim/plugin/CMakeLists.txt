add_executable(canned-plugin main.cc)
target_link_libraries(canned-plugin PRIVATE device_plugin_grpc device_plugin_proto)
