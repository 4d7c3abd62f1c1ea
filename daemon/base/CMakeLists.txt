add_library(base STATIC
  alarm.cc
  atomic_file.cc
  log.cc
  loop.cc
  memory_file.cc
  problems.cc
  tcp_endpoint.cc
  unix_socket.cc)
target_link_libraries(base PUBLIC hal PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json)
