add_gtest(hami_test
  SOURCES annotations_test.cc bind_completer_test.cc hami_mode_test.cc
  LIBRARIES deviceplugin_hami deviceplugin_stock ledger_rig nvidia_backend)
