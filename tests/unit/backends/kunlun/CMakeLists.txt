add_gtest(kunlun_test
  SOURCES driver_test.cc planner_test.cc
  LIBRARIES kunlun_backend sim_hardware)
