add_library(inventory STATIC
  configured_devices.cc
  deadline_driver.cc
  device_history.cc
  inventory.cc
  prober.cc
  worker.cc
  worker_driver.cc
  worker_link.cc
  worker_process.cc)
target_link_libraries(inventory PUBLIC config PRIVATE hal_codec worker_proto)
