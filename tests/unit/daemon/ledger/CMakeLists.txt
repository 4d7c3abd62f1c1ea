add_library(ledger_rig STATIC rig.cc)
target_link_libraries(ledger_rig PUBLIC backends ledger sim_hardware test_support)

add_gtest(ledger_test
  SOURCES
    claim_specs_test.cc
    container_access_test.cc
    grouping_test.cc
    idle_memory_watcher_test.cc
    ledger_test.cc
    moves_test.cc
    placement_test.cc
    reconciler_test.cc
    recovery_test.cc
    split_records_test.cc
    state_file_test.cc
  LIBRARIES ledger_rig)
