add_library(stand_in_kubelet STATIC
  checkpoint.cc
  kubelet.cc
  plugins.cc
  pod_cgroups.cc
  rpc.cc
  runtime.cc
  scratch_files.cc)
# Its time is part of the benchmark's figures.
target_compile_options(stand_in_kubelet PRIVATE ${for_speed})
target_link_libraries(stand_in_kubelet
  PUBLIC hal device_plugin_proto pod_resources_proto
  PRIVATE device_plugin_grpc pod_resources_grpc nlohmann_json::nlohmann_json)

add_library(simulated_node STATIC node.cc process.cc)
target_link_libraries(simulated_node PUBLIC stand_in_kubelet status_proto PRIVATE PkgConfig::httplib)
target_compile_definitions(simulated_node PRIVATE
  ACCELSLICE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(simulated_node accelslice accelslice-sim)

add_library(stand_in_dra STATIC control_plane.cc dra_manager.cc)
target_link_libraries(stand_in_dra
  PUBLIC stand_in_kubelet nlohmann_json::nlohmann_json
  PRIVATE dra_health_grpc dra_health_v1_grpc dra_plugin_grpc plugin_registration_grpc
    PkgConfig::httplib)
