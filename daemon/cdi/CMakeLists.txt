add_library(cdi STATIC spec_directory.cc)
target_link_libraries(cdi PUBLIC ledger PRIVATE nlohmann_json::nlohmann_json)
