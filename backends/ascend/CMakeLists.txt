add_library(ascend_backend STATIC
  backend.cc
  chips.cc
  dcmi.cc
  driver.cc
  installation.cc
  models.cc
  planner.cc
  probe.cc
  vnpus.cc)
target_link_libraries(ascend_backend PUBLIC hal)
