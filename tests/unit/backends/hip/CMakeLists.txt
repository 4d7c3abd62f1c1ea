add_gtest(hip_test
  SOURCES capture_test.cc dcu_test.cc driver_test.cc partition_test.cc planner_test.cc
    processes_test.cc
  LIBRARIES hip_backend sim_hardware nlohmann_json::nlohmann_json)
