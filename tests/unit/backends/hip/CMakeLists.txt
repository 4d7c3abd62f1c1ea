add_gtest(hip_test
  SOURCES capture_test.cc driver_test.cc planner_test.cc
  LIBRARIES hip_backend nlohmann_json::nlohmann_json)
