target_sources(sim_hardware PRIVATE gpu.cc)
add_stand_in(nvml nvml.cc nvml_mig.cc)
