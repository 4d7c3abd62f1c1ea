add_library(cdi STATIC limiter_files.cc link_directory.cc needs_cdi.cc spec_directory.cc unread_specs.cc)
target_link_libraries(cdi PUBLIC base PRIVATE nlohmann_json::nlohmann_json)
