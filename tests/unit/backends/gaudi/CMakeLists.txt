add_gtest(gaudi_test
  SOURCES driver_test.cc planner_test.cc
  LIBRARIES gaudi_backend ledger sim_hardware)
