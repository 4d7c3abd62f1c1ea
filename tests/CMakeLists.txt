# Test code is compiled often and spends its time waiting, so it is not optimised.
add_compile_options(-O0)
# The few programs that compute, or whose time is measured, take ${for_speed}.
if(NOT ACCELSLICE_SANITIZE)
  set(for_speed -O2)
endif()

# The peer of the daemon's HTTP server and client, written by other people than either.
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
# From version 0.18 its header calls OpenSSL, which its pkg-config file does not say.
find_package(OpenSSL REQUIRED)
target_link_libraries(PkgConfig::httplib INTERFACE OpenSSL::Crypto)

add_subdirectory(sim)

if(BUILD_TESTING)
  find_package(GTest CONFIG REQUIRED)
  include(GoogleTest)

  # add_gtest(NAME SOURCES file... LIBRARIES target...)
  function(add_gtest name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
    add_executable(${name} ${arg_SOURCES})
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} test_support GTest::gmock_main)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
      PROPERTIES FAIL_REGULAR_EXPRESSION Sanitizer)
  endfunction()

  # A test that links `nvidia_packages` can include NVIDIA's cuda.h and nvml.h, and finds NVIDIA's
  # libraries in NVIDIA_LIB_DIR.
  set(nvidia_dir ${CMAKE_CURRENT_BINARY_DIR}/nvidia)
  set(nvidia_files include/cuda.h include/nvml.h lib/libcudart_static.a)
  list(TRANSFORM nvidia_files PREPEND ${nvidia_dir}/)
  add_custom_command(OUTPUT ${nvidia_files} DEPENDS install-nvidia.sh
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install-nvidia.sh ${nvidia_dir} ${CMAKE_SYSTEM_PROCESSOR}
    COMMENT "Installing NVIDIA's packages for the tests")
  add_library(nvidia_packages INTERFACE ${nvidia_files})
  target_include_directories(nvidia_packages SYSTEM INTERFACE ${nvidia_dir}/include)
  target_compile_definitions(nvidia_packages INTERFACE NVIDIA_LIB_DIR="${nvidia_dir}/lib")

  add_subdirectory(sim/runtimes)
  add_subdirectory(unit)
  add_subdirectory(integration)
  add_subdirectory(simulation)
  add_subdirectory(fuzz)
  add_subdirectory(bench)
  add_subdirectory(gpu)
endif()
