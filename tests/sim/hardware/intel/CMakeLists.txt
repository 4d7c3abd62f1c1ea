target_sources(sim_hardware PRIVATE gpu.cc)
