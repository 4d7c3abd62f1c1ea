add_gtest(kubectl_test SOURCES fleet_test.cc node_commands_test.cc output_test.cc
  LIBRARIES kubectl PkgConfig::httplib)
