add_library(kubelet STATIC
  checkpoint.cc
  claim_users.cc
  device_users.cc
  host_processes.cc
  plugin_sockets.cc
  pod_cgroups.cc
  pod_resources.cc
  takeover.cc
  usage_meter.cc)
target_link_libraries(kubelet PUBLIC cdi ledger
  PRIVATE device_plugin_proto pod_resources_grpc nlohmann_json::nlohmann_json)
