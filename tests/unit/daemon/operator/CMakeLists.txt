add_gtest(operator_test SOURCES http_server_test.cc node_labels_test.cc render_test.cc
  LIBRARIES operator_api PkgConfig::httplib)
