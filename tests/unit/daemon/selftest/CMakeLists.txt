add_gtest(selftest_unit_test
  SOURCES backend_trial_test.cc container_needs_test.cc host_copy_test.cc idle_devices_test.cc
    pseudonyms_test.cc
  LIBRARIES selftest ledger_rig)
