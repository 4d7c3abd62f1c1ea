add_gtest(deviceplugin_test
  SOURCES
    allocatable_debouncer_test.cc
    removal_grace_period_test.cc
    stock/slice_sharing_test.cc
    stock/unplaceable_requests_test.cc
  LIBRARIES deviceplugin_stock ledger_rig)
