add_library(kubelet STATIC
  advertiser.cc
  allocator.cc
  checkpoint.cc
  dead_ends.cc
  fall_pacer.cc
  gate.cc
  list_streams.cc
  offer.cc
  plugin.cc
  plugin_server.cc
  plugin_sockets.cc
  pod_cgroups.cc
  pod_finder.cc
  pod_resources.cc
  registrar.cc
  slice_sharing.cc
  stock_front_end.cc
  sweeper.cc
  takeover.cc
  withdrawals.cc)
target_link_libraries(kubelet
  PUBLIC config ledger
  PRIVATE device_plugin_grpc pod_resources_proto)
# These walk all the node's pods or ids for each new pod.
set_property(
  SOURCE advertiser.cc checkpoint.cc gate.cc offer.cc pod_finder.cc pod_resources.cc takeover.cc
  PROPERTY COMPILE_OPTIONS ${for_speed})
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Debian 12's RapidJSON has an error in a template that nothing uses, and adds to a null pointer
  # to see whether its stack has room.
  set_property(SOURCE checkpoint.cc APPEND PROPERTY COMPILE_OPTIONS
    -fdelayed-template-parsing -Wno-delayed-template-parsing-in-cxx20 -fno-sanitize=pointer-overflow)
endif()
