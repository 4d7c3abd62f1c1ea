find_package(benchmark REQUIRED)
add_compile_options(-O2)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_executable(limiter_bench limiter_bench.cc)
target_link_libraries(limiter_bench PRIVATE cuda_driver hip_runtime benchmark::benchmark)
add_dependencies(limiter_bench limiter)

find_package(CLI11 REQUIRED)
add_executable(daemon_bench api_server.cc chart_node.cc daemon_bench.cc instruments.cc scenarios.cc)
target_link_libraries(daemon_bench
  PRIVATE simulated_node sim_hardware test_support
    CLI11::CLI11 OpenSSL::Crypto PkgConfig::httplib nlohmann_json::nlohmann_json)
target_compile_definitions(daemon_bench PRIVATE
  CANNED_PLUGIN="$<TARGET_FILE:canned-plugin>"
  SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  STATE_PARENT_DIR="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(daemon_bench canned-plugin)
