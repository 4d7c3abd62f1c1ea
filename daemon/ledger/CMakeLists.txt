add_library(ledger STATIC
  container_access.cc
  grouping.cc
  ledger.cc
  node_state.cc
  placement.cc
  snapshot.cc
  state_file.cc
  state_format.cc)
target_link_libraries(ledger PUBLIC base PRIVATE hal_codec state_proto)
