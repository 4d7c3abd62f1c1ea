add_gtest(config_test SOURCES config_test.cc node_selector_test.cc reloader_test.cc LIBRARIES config)

add_gtest(chart_schema_test
  SOURCES chart_schema_test.cc
  LIBRARIES backends config nlohmann_json::nlohmann_json)
target_compile_definitions(chart_schema_test PRIVATE
  CHART_SCHEMA="${PROJECT_SOURCE_DIR}/deploy/helm/accelslice/values.schema.json")
