add_executable(accelslice-demo main.cc)
target_link_libraries(accelslice-demo PRIVATE simulated_node)
