add_library(cdi STATIC limiter_files.cc spec_directory.cc)
target_link_libraries(cdi PUBLIC ledger PRIVATE nlohmann_json::nlohmann_json)
