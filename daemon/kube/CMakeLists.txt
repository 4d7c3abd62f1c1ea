add_library(kube STATIC
  api_client.cc
  cluster_cache.cc
  credentials.cc
  object_json.cc
  quantity.cc
  resource_api.cc
  resource_json.cc
  transport.cc)
target_link_libraries(kube PUBLIC ledger PRIVATE yaml nlohmann_json::nlohmann_json)
