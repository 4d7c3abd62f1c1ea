add_gtest(status_test
  SOURCES announcer_test.cc http_server_test.cc node_labels_test.cc render_test.cc report_test.cc
  LIBRARIES ledger_rig status PkgConfig::httplib)
