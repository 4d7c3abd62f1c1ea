add_library(inventory STATIC deadline_driver.cc device_history.cc inventory.cc prober.cc)
target_link_libraries(inventory PUBLIC config ledger)
