add_gtest(sim_hardware_test SOURCES simulator_test.cc LIBRARIES sim_hardware)
