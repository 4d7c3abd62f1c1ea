add_library(intel_backend STATIC
  backend.cc
  card.cc
  driver.cc
  drm_query.cc
  models.cc
  planner.cc
  sriov.cc)
target_link_libraries(intel_backend PUBLIC hal)
