find_package(CLI11 REQUIRED)

add_library(sim_hardware STATIC
  amd/instinct.cc
  amd/kfd.cc
  profiles.cc
  simulator.cc
  sysfs.cc
  tree.cc)
target_link_libraries(sim_hardware PUBLIC hal PRIVATE nlohmann_json::nlohmann_json)

add_executable(accelslice-sim main.cc)
target_link_libraries(accelslice-sim PRIVATE sim_hardware CLI11::CLI11)
