target_sources(sim_hardware PRIVATE xpu.cc)
add_stand_in(xpuml xpuml.cc)
