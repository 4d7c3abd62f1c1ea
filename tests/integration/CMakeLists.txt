add_library(node_fixture STATIC node_test.cc)
target_link_libraries(node_fixture PUBLIC simulated_node test_support)

add_library(dra_node_fixture STATIC dra_node_test.cc)
target_link_libraries(dra_node_fixture PUBLIC kube node_fixture stand_in_dra)

add_library(conformance_rig STATIC conformance_rig.cc)
target_link_libraries(conformance_rig PUBLIC backends ledger sim_hardware test_support)

add_gtest(integration_test
  SOURCES
    bad_input_test.cc
    cdi_test.cc
    health_test.cc
    http_test.cc
    placement_test.cc
    reboot_test.cc
    registration_test.cc
    release_test.cc
    renumbering_test.cc
    restart_test.cc
    shared_cores_test.cc
  LIBRARIES node_fixture nlohmann_json::nlohmann_json)

add_gtest(ascend_node_test SOURCES ascend_node_test.cc LIBRARIES node_fixture)

add_gtest(cleanup_test SOURCES cleanup_test.cc LIBRARIES dra_node_fixture)

add_gtest(dra_node_test
  SOURCES dra_faults_test.cc dra_status_test.cc dra_test.cc
  LIBRARIES dra_node_fixture)

add_gtest(flags_file_test SOURCES flags_file_test.cc LIBRARIES node_fixture)
target_compile_definitions(flags_file_test PRIVATE
  ACCELSLICE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_gtest(liveness_test SOURCES liveness_test.cc LIBRARIES node_fixture)

add_gtest(mixed_node_test SOURCES mixed_node_test.cc LIBRARIES node_fixture)

add_gtest(models_test SOURCES models_test.cc LIBRARIES node_fixture)

add_gtest(node_config_test SOURCES node_config_test.cc LIBRARIES node_fixture stand_in_dra)

add_gtest(operations_test
  SOURCES missing_test.cc nvidia_test.cc operations_test.cc takeover_test.cc
  LIBRARIES node_fixture nlohmann_json::nlohmann_json)

add_gtest(upgrade_test SOURCES upgrade_test.cc LIBRARIES node_fixture nlohmann_json::nlohmann_json)
target_compile_definitions(upgrade_test PRIVATE
  RELEASED_NODE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/released_node")

add_gtest(selftest_test
  SOURCES selftest_test.cc
  LIBRARIES conformance_rig simulated_node nlohmann_json::nlohmann_json)
target_compile_definitions(selftest_test PRIVATE
  ACCELSLICE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_gtest(usage_test SOURCES usage_test.cc LIBRARIES node_fixture sim_hardware)

add_gtest(conformance_test SOURCES conformance_test.cc LIBRARIES conformance_rig)

add_gtest(resource_pool_test
  SOURCES combined_edits_test.cc pool_rig.cc resource_pool_test.cc
  LIBRARIES ascend_backend backends dra_pool sim_hardware)
