target_sources(sim_hardware PRIVATE instinct.cc kfd.cc kfd_card.cc processes.cc)
