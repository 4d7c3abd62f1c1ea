add_library(system STATIC alarm.cc atomic_file.cc log.cc problems.cc)
target_link_libraries(system PUBLIC hal PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json)
