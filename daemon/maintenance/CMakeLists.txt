add_library(maintenance STATIC
  annotation_follower.cc
  dismissal.cc
  failed_device_evictor.cc
  known_devices.cc
  node_annotations.cc)
target_link_libraries(maintenance PUBLIC inventory status PRIVATE nlohmann_json::nlohmann_json)
