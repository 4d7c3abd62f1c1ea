add_library(deviceplugin STATIC
  allocatable_debouncer.cc
  allocatable_patcher.cc
  allocator.cc
  device_list.cc
  device_list_publisher.cc
  device_plugin.cc
  list_streams.cc
  plugin_server.cc
  pod_garbage_collector.cc
  pod_queue.cc
  pod_resolver.cc
  pre_start_handler.cc
  registrar.cc
  removal_grace_period.cc
  responses.cc
  waiting_pods.cc
  wanted_lists.cc)
target_link_libraries(deviceplugin PUBLIC config kube kubelet PRIVATE device_plugin_grpc)

add_subdirectory(stock)
add_subdirectory(hami)
