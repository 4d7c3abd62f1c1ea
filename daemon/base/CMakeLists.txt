add_library(base STATIC
  atomic_file.cc
  http_client.cc
  log.cc
  loop.cc
  problems.cc
  stop_signal.cc
  tcp_endpoint.cc
  unix_socket.cc)
# spdlog and fmt are used as headers only, since their libraries' names change with each release.
target_link_libraries(base PUBLIC hal
  PRIVATE PkgConfig::curl spdlog::spdlog_header_only fmt::fmt-header-only nlohmann_json::nlohmann_json)
