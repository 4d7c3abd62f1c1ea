add_gtest(inventory_test SOURCES device_history_test.cc LIBRARIES inventory)
