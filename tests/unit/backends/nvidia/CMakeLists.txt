add_gtest(nvidia_test
  SOURCES driver_test.cc planner_test.cc
  LIBRARIES nvidia_backend sim_hardware)

add_gtest(nvml_abi_test SOURCES nvml_abi_test.cc LIBRARIES hal nvidia_packages)
