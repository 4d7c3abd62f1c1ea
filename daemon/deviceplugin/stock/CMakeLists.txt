add_library(deviceplugin_stock STATIC
  evictor.cc
  slice_sharing.cc
  stock_mode.cc
  unplaceable_requests.cc)
target_link_libraries(deviceplugin_stock PUBLIC deviceplugin)
