add_library(hip_backend STATIC
  backend.cc
  cards.cc
  core_steps.cc
  driver.cc
  kfd_topology.cc
  models.cc
  planner.cc
  probe.cc)
target_link_libraries(hip_backend PUBLIC hal)
