add_gtest(inventory_test
  SOURCES configured_devices_test.cc device_history_test.cc inventory_test.cc prober_test.cc
    worker_link_test.cc
  LIBRARIES inventory ledger_rig worker_proto)

add_gtest(worker_test SOURCES worker_driver_test.cc LIBRARIES inventory)
