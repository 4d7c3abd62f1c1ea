add_gtest(ledger_test
  SOURCES grouping_test.cc ledger_property_test.cc ledger_test.cc rig.cc state_file_test.cc
  LIBRARIES backends ledger sim_hardware)
