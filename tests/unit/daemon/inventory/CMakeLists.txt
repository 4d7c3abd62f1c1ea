add_gtest(inventory_test SOURCES device_history_test.cc worker_link_test.cc
  LIBRARIES inventory worker_proto)
