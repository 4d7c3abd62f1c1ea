add_library(deviceplugin_hami STATIC
  annotations.cc
  bind_completer.cc
  container_choice.cc
  hami_device.cc
  hami_mode.cc
  hami_pools.cc
  node_annotator.cc
  pod_choices.cc)
target_link_libraries(deviceplugin_hami PUBLIC deviceplugin PRIVATE nlohmann_json::nlohmann_json)
