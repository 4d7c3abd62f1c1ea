pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

file(READ page.html page)
file(CONFIGURE OUTPUT page.html.inc CONTENT "R\"html(@page@)html\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
string(REGEX REPLACE ".*<script>(.*)</script>.*" "\\1" script "${page}")
string(SHA256 digest "${script}")
string(REGEX REPLACE "(..)" "0x\\1," bytes ${digest})
set_property(SOURCE render_page.cc PROPERTY COMPILE_DEFINITIONS PAGE_SCRIPT_SHA256=${bytes})

add_library(status STATIC
  activity.cc
  announcer.cc
  client.cc
  client_limits.cc
  fault_events.cc
  grant_events.cc
  http_server.cc
  node_labels.cc
  render_json.cc
  render_metrics.cc
  render_page.cc
  render_text.cc
  report.cc
  routes.cc
  table.cc
  wording.cc)
target_include_directories(status PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(status
  PUBLIC kube kubelet status_proto
  PRIVATE PkgConfig::event PkgConfig::prometheus nlohmann_json::nlohmann_json)
