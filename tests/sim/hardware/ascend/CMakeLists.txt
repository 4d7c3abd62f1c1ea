target_sources(sim_hardware PRIVATE atlas.cc)
add_stand_in(dcmi dcmi.cc)
