add_library(hal STATIC
  attributes.cc
  container_edits.cc
  device.cc
  files.cc
  host_root.cc
  pci.cc
  planner.cc
  shared_library.cc
  slice.cc)
target_link_libraries(hal PUBLIC abseil)
