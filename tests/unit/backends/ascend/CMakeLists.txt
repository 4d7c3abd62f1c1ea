add_gtest(ascend_test
  SOURCES driver_test.cc families_test.cc installation_test.cc planner_test.cc
  LIBRARIES ascend_backend sim_hardware)
