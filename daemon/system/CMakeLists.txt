add_library(system STATIC
  alarm.cc atomic_file.cc log.cc memory_file.cc problems.cc unix_socket.cc)
# As headers, spdlog and fmt bring only what log.cc uses.
target_compile_definitions(system PRIVATE FMT_HEADER_ONLY)
target_link_libraries(system
  PUBLIC hal
  PRIVATE spdlog::spdlog_header_only nlohmann_json::nlohmann_json)
