add_library(deviceplugin_stock STATIC
  evictor.cc
  preemptor.cc
  slice_sharing.cc
  stock_mode.cc
  unplaceable_requests.cc
  victims.cc)
target_link_libraries(deviceplugin_stock PUBLIC deviceplugin)
