find_package(OpenSSL REQUIRED)
add_gtest(cluster_test
  SOURCES annotations_test.cc api_client_test.cc bind_closer_test.cc booking_test.cc
  LIBRARIES cluster ledger_rig OpenSSL::Crypto PkgConfig::httplib)
