add_custom_target(fuzzers)
add_library(fuzz_main INTERFACE)
if(ACCELSLICE_SANITIZE MATCHES fuzzer)
  target_link_options(fuzz_main INTERFACE -fsanitize=fuzzer)
else()
  add_library(fuzz_replay STATIC replay.cc)
  target_link_libraries(fuzz_replay PRIVATE hal)
  target_link_libraries(fuzz_main INTERFACE fuzz_replay)
endif()

# add_fuzzer(NAME source...) builds NAME_fuzzer.cc, whose inputs are in seeds/NAME. It names the
# parser's sources rather than their library, which would have the fuzz preset build the daemon.
function(add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc ${ARGN})
  target_link_libraries(${name}_fuzzer PRIVATE fuzz_main hal nlohmann_json::nlohmann_json)
  set_target_properties(${name}_fuzzer PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(fuzzers ${name}_fuzzer)
  if(TARGET fuzz_replay)
    add_test(NAME Fuzz.${name} COMMAND ${name}_fuzzer ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
  endif()
endfunction()

add_fuzzer(annotations daemon/cluster/annotations.cc)
