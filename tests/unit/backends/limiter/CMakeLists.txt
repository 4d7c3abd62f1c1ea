add_gtest(limiter_test SOURCES by_device_test.cc cuda_test.cc file_system_test.cc hsa_test.cc level_zero_test.cc limiter_test.cc LIBRARIES backends cdi simulated_node)
target_compile_definitions(limiter_test PRIVATE RUNTIMES_DIR="${PROJECT_BINARY_DIR}/tests/runtimes")
add_dependencies(limiter_test runtimes)
