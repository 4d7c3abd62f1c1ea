find_package(benchmark REQUIRED)
add_compile_options(-O2)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_executable(limiter_bench limiter_bench.cc)
target_link_libraries(limiter_bench PRIVATE hip_runtime benchmark::benchmark)
add_dependencies(limiter_bench limiter)
