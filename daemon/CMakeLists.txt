add_subdirectory(system)
add_subdirectory(http)
add_subdirectory(config)
add_subdirectory(inventory)
add_subdirectory(ledger)
add_subdirectory(cdi)
add_subdirectory(kubelet)
add_subdirectory(cluster)
add_subdirectory(operator)
add_subdirectory(doctor)

add_executable(accelslice daemon.cc inspect.cc main.cc serve.cc)
target_compile_definitions(accelslice PRIVATE ACCELSLICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(accelslice PRIVATE
  backends cdi cluster doctor http inventory kubelet operator_api)
set(layout ${CMAKE_CURRENT_SOURCE_DIR}/seldom_run.ld)
target_link_options(accelslice PRIVATE LINKER:-T,${layout})
set_property(TARGET accelslice PROPERTY LINK_DEPENDS ${layout})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # Saves reading 300 KiB of relocations. Debian 12's linker has it for no other processor.
  target_link_options(accelslice PRIVATE LINKER:-z,pack-relative-relocs)
endif()

# gRPC links every load balancer, resolver and filter that it registers, and a Unix socket needs none
# of these. Each call goes to serve.cc's empty function; a name that gRPC lacks does no harm.
set(unneeded _Z27grpc_resolver_dns_ares_initv _Z31grpc_resolver_dns_ares_shutdownv)
foreach(name
    FaultInjectionFilterRegister RegisterAresDnsResolver RegisterChannelIdleFilters
    RegisterFakeResolver RegisterGrpcLbPolicy RegisterHttpConnectHandshaker RegisterHttpProxyMapper
    RegisterNativeDnsResolver RegisterOutlierDetectionLbPolicy RegisterPriorityLbPolicy
    RegisterRingHashLbPolicy RegisterRlsLbPolicy RegisterRoundRobinLbPolicy
    RegisterWeightedTargetLbPolicy)
  string(LENGTH ${name} length)
  list(APPEND unneeded _ZN9grpc_core${length}${name}EPNS_17CoreConfiguration7BuilderE)
endforeach()
foreach(symbol IN LISTS unneeded)
  target_link_options(accelslice PRIVATE
    LINKER:--wrap=${symbol},--defsym=__wrap_${symbol}=AccelsliceRegisterNothing)
endforeach()
