add_gtest(hal_test
  SOURCES await_work_test.cc driver_test.cc host_root_test.cc pci_test.cc planner_test.cc serials_test.cc
  LIBRARIES hal)
