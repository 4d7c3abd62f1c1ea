add_library(kubectl STATIC
  annotator.cc
  drainer.cc
  explanation.cc
  fleet.cc
  kubectl_proxy.cc
  listings.cc
  node_access.cc
  pod_progress.cc)
target_link_libraries(kubectl PUBLIC kube maintenance status PRIVATE nlohmann_json::nlohmann_json)
