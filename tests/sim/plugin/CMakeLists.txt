add_executable(canned-plugin main.cc)
target_compile_options(canned-plugin PRIVATE ${for_speed})
target_link_libraries(canned-plugin PRIVATE device_plugin_grpc device_plugin_proto)
