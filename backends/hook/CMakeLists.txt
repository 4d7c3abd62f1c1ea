# It runs on any host, so it is static and takes no sanitizer.
add_executable(hook cgroup_cap.cc loader_cache.cc main.cc)
target_compile_options(hook PRIVATE -fno-sanitize=all)
target_link_options(hook PRIVATE -fno-sanitize=all -s)
target_link_libraries(hook PRIVATE nlohmann_json::nlohmann_json -static)
set_target_properties(hook PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

embed(hook hook ${CMAKE_CURRENT_BINARY_DIR}/hook)
