target_sources(sim_hardware PRIVATE gaudi3.cc)
add_stand_in(hlml hlml.cc)
