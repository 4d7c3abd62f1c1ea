add_library(operator_api STATIC
  activity.cc
  client.cc
  endpoint.cc
  http_server.cc
  node_labels.cc
  render_json.cc
  render_text.cc
  report.cc)
target_link_libraries(operator_api
  PUBLIC kubelet status_proto
  PRIVATE PkgConfig::httplib nlohmann_json::nlohmann_json)
