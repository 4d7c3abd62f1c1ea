add_library(gaudi_backend STATIC
  backend.cc
  driver.cc
  hlml.cc
  host.cc
  planner.cc)
target_link_libraries(gaudi_backend PUBLIC hal)
