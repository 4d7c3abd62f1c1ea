add_custom_target(fuzzers)
add_library(fuzz_main INTERFACE)
if(ACCELSLICE_SANITIZE MATCHES fuzzer)
  target_link_options(fuzz_main INTERFACE -fsanitize=fuzzer)
else()
  add_library(fuzz_replay STATIC replay.cc)
  target_link_libraries(fuzz_replay PRIVATE hal)
  target_link_libraries(fuzz_main INTERFACE fuzz_replay)
endif()

# add_fuzzer(NAME source... [LIBRARIES target...]) builds NAME_fuzzer.cc, whose inputs are in
# seeds/NAME. Name a parser's source where its library would have the fuzz preset build the daemon.
function(add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LIBRARIES)
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name}_fuzzer
    PRIVATE fuzz_main hal nlohmann_json::nlohmann_json ${arg_LIBRARIES})
  set_target_properties(${name}_fuzzer PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(fuzzers ${name}_fuzzer)
  if(TARGET fuzz_replay)
    add_test(NAME Fuzz.${name} COMMAND ${name}_fuzzer ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
  endif()
endfunction()

add_fuzzer(annotations daemon/cluster/annotations.cc)
add_fuzzer(checkpoint daemon/kubelet/checkpoint.cc LIBRARIES device_plugin_proto)
add_fuzzer(config LIBRARIES backends config)
add_fuzzer(kfd LIBRARIES hip_backend test_support)
add_fuzzer(state LIBRARIES ledger)
add_fuzzer(worker daemon/inventory/worker_link.cc LIBRARIES hal_codec system worker_proto)
