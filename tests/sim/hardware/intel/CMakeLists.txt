target_sources(sim_hardware PRIVATE clients.cc gpu.cc)
