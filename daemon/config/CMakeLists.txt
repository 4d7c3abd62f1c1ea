add_library(config STATIC
  config.cc
  config_text.cc
  kubernetes_names.cc
  last_good.cc
  node_selector.cc
  reloader.cc
  yaml_entry.cc)
target_link_libraries(config PUBLIC base PRIVATE nlohmann_json::nlohmann_json yaml)
