# toml++ is used as headers only, so that the program needs no further library at run time.
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)

add_library(doctor STATIC
  dra_checks.cc finding.cc node_checks.cc permission_checks.cc runtime_checks.cc runtime_config.cc)
target_include_directories(doctor SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
target_link_libraries(doctor PUBLIC kube kubelet status PRIVATE nlohmann_json::nlohmann_json)
