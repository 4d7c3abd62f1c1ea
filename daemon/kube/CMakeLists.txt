add_library(kube STATIC
  api_client.cc
  credentials.cc
  transport.cc)
target_link_libraries(kube PUBLIC http ledger PRIVATE yaml nlohmann_json::nlohmann_json)
