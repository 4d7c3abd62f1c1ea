add_gtest(intel_test
  SOURCES consumption_test.cc driver_test.cc planner_test.cc
  LIBRARIES intel_backend sim_hardware)
