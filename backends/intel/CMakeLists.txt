add_library(intel_backend STATIC
  backend.cc
  card.cc
  consumption.cc
  driver.cc
  drm_clients.cc
  drm_query.cc
  models.cc
  open_nodes.cc
  planner.cc
  sriov.cc)
target_link_libraries(intel_backend PUBLIC hal)
