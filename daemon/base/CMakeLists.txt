add_library(base STATIC
  atomic_file.cc
  http_client.cc
  log.cc
  loop.cc
  problems.cc
  stop_signal.cc
  tcp_endpoint.cc
  unix_socket.cc)
target_link_libraries(base PUBLIC hal PRIVATE PkgConfig::curl spdlog::spdlog nlohmann_json::nlohmann_json)
