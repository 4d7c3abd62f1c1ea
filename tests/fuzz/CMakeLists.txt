add_custom_target(fuzzers)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_library(fuzz_replay STATIC replay.cc)
target_link_libraries(fuzz_replay PRIVATE hal)

# add_fuzzer(NAME MUTATIONS library...) builds NAME_fuzzer.cc into a test that tries so many
# mutations of each file in seeds/NAME and, where there is coverage, into a libFuzzer program.
function(add_fuzzer name mutations)
  add_library(${name}_target OBJECT ${name}_fuzzer.cc)
  target_link_libraries(${name}_target PUBLIC hal ${ARGN})

  add_executable(${name}_replay)
  target_link_libraries(${name}_replay PRIVATE ${name}_target fuzz_replay)
  add_test(NAME Fuzz.${name}
    COMMAND ${name}_replay ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name} ${mutations})

  if(ACCELSLICE_SANITIZE MATCHES fuzzer)
    add_executable(${name}_fuzzer EXCLUDE_FROM_ALL)
    target_link_libraries(${name}_fuzzer PRIVATE ${name}_target -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name}_fuzzer)
  endif()
endfunction()

add_fuzzer(annotations 2000 deviceplugin_hami)
add_fuzzer(checkpoint 2000 kubelet)
add_fuzzer(config 2000 backends config)
add_fuzzer(http 2000 status)
add_fuzzer(kfd 2000 hip_backend test_support)
add_fuzzer(state 2000 ledger)
add_fuzzer(sysfs 50 backends sim_hardware test_support)
add_fuzzer(worker 2000 hal_codec inventory worker_proto)
