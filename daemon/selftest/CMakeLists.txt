# Linked statically, so that the image needs none of the libraries behind libarchive's other formats.
import_archives(libarchive libarchive zlib UNLISTED nettle)

add_library(selftest STATIC
  backend_trial.cc
  container_needs.cc
  finding.cc
  host_copy.cc
  idle_devices.cc
  interruption.cc
  path_log.cc
  pseudonyms.cc
  report.cc
  timed_driver.cc)
target_link_libraries(selftest PUBLIC kubelet nlohmann_json::nlohmann_json PRIVATE libarchive maintenance)
