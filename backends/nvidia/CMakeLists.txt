add_library(nvidia_backend STATIC
  backend.cc
  card.cc
  driver.cc
  health.cc
  host.cc
  links.cc
  mig.cc
  mig_layout.cc
  nvml.cc
  planner.cc
  processes.cc)
target_link_libraries(nvidia_backend PUBLIC hal)
