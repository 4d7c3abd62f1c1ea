add_library(hip_backend STATIC
  backend.cc
  cards.cc
  compute_partition.cc
  core_steps.cc
  dcu_host.cc
  driver.cc
  kfd_processes.cc
  kfd_topology.cc
  makers.cc
  planner.cc
  probe.cc
  vdcu.cc)
target_link_libraries(hip_backend PUBLIC hal)
