add_library(hal STATIC
  attributes.cc
  await_work.cc
  card_checks.cc
  container_edits.cc
  device.cc
  driver.cc
  files.cc
  host_root.cc
  offers.cc
  pci.cc
  planner.cc
  runtime_power.cc
  serials.cc
  shared_library.cc
  slice.cc
  vendor_call.cc)
target_link_libraries(hal PUBLIC abseil)
