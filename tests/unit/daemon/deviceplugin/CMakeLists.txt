add_gtest(deviceplugin_test
  SOURCES
    allocatable_debouncer_test.cc allocator_test.cc device_list_publisher_test.cc plugin_rig.cc
    pod_garbage_collector_test.cc pod_queue_test.cc
    pre_start_handler_test.cc removal_grace_period_test.cc stock/evictor_test.cc
    stock/preemptor_test.cc
    stock/slice_sharing_test.cc stock/unplaceable_requests_test.cc waiting_pods_test.cc
  LIBRARIES deviceplugin_stock ledger_rig stand_in_kubelet)
