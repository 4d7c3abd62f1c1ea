find_package(OpenSSL REQUIRED)
add_gtest(kube_test SOURCES api_client_test.cc LIBRARIES kube OpenSSL::Crypto PkgConfig::httplib)
