add_executable(simulation history.cc machine.cc main.cc vendor.cc)
if(NOT ACCELSLICE_SANITIZE)
  target_compile_options(simulation PRIVATE -O2)
endif()
target_link_libraries(simulation PRIVATE backends ledger sim_hardware test_support)
set_target_properties(simulation PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_test(NAME Simulation.KeepsTheInvariants COMMAND simulation 1 30)
