add_library(dra_pool STATIC claim_allocation.cc pool_entries.cc resource_pool.cc)
target_link_libraries(dra_pool PUBLIC ledger)

add_library(dra STATIC
  claim_garbage_collector.cc
  claim_preparer.cc
  claim_processes.cc
  claim_request.cc
  container_claims.cc
  dra_plugin.cc
  dra_server.cc
  pool_health.cc
  pool_publisher.cc
  waiting_claims.cc
  whole_device_warner.cc)
target_link_libraries(dra PUBLIC config dra_pool kube kubelet
  PRIVATE dra_health_grpc dra_health_v1_grpc dra_plugin_grpc plugin_registration_grpc)
