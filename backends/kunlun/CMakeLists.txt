add_library(kunlun_backend STATIC
  backend.cc
  driver.cc
  models.cc
  planner.cc
  probe.cc
  xpuml.cc)
target_link_libraries(kunlun_backend PUBLIC hal)
