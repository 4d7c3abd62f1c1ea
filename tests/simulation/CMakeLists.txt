add_executable(simulation
  concurrent_history.cc history.cc invariants.cc machine.cc main.cc vendor.cc)
target_compile_options(simulation PRIVATE ${for_speed})
target_link_libraries(simulation PRIVATE backends ledger sim_hardware test_support)
set_target_properties(simulation PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(seeds 30)
if(ACCELSLICE_SANITIZE)
  set(seeds 3)  # Each takes tens of times longer.
endif()
add_test(NAME Simulation.KeepsTheInvariants COMMAND simulation 1 ${seeds} serial)
add_test(NAME Simulation.KeepsTheInvariantsWithConcurrentCallers
  COMMAND simulation 1 ${seeds} concurrent)
