target_sources(sim_hardware PRIVATE dcu.cc)
