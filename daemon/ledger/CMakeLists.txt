add_library(ledger STATIC
  claim_specs.cc
  container_access.cc
  grant.cc
  grouping.cc
  idle_memory_watcher.cc
  ledger.cc
  moves.cc
  node_state.cc
  placement.cc
  reconciler.cc
  recovery.cc
  refusal.cc
  snapshot.cc
  split_records.cc
  state_file.cc
  state_format.cc)
target_link_libraries(ledger PUBLIC cdi inventory PRIVATE hal_codec state_proto)
