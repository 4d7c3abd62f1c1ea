add_gtest(kube_test
  SOURCES api_client_test.cc quantity_test.cc resource_api_test.cc watch_cache_test.cc
  LIBRARIES kube OpenSSL::Crypto PkgConfig::httplib)
