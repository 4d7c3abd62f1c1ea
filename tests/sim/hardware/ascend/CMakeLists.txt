target_sources(sim_hardware PRIVATE atlas.cc)
add_stand_in(dcmi chip.cc dcmi.cc vnpus.cc)
