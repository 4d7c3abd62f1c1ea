add_library(ledger STATIC
  access.cc
  grouping.cc
  ledger.cc
  occupancy.cc
  placement.cc
  snapshot.cc
  state_file.cc
  state_format.cc)
target_link_libraries(ledger PUBLIC hal system PRIVATE hal_codec state_proto)
set_property(SOURCE grouping.cc occupancy.cc state_file.cc PROPERTY COMPILE_OPTIONS ${for_speed})
