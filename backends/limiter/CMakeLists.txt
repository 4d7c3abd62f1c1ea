# The limiter runs outside our control, in any image, so it takes no sanitizer.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all -s)

# The limiter needs only glibc 2.17, where the dl functions are in libdl and have this version.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(dl_version GLIBC_2.2.5)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(dl_version GLIBC_2.17)
else()
  message(FATAL_ERROR "The limiter has jump stubs for x86-64 and arm64 only.")
endif()
file(CONFIGURE OUTPUT old_libdl.map CONTENT "${dl_version} { global: dl*; };\n")
add_library(old_libdl SHARED old_libdl.cc)
target_link_options(old_libdl PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/old_libdl.map)
set_target_properties(old_libdl PROPERTIES
  OUTPUT_NAME dl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/link_only)

add_library(limiter MODULE
  account.cc cuda.cc hip.cc hooks.cc hsa.cc level_zero.cc nvml.cc slice_account.cc)
target_compile_options(limiter PRIVATE
  -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden -U_GLIBCXX_ASSERTIONS)
target_link_options(limiter PRIVATE LINKER:-z,defs LINKER:-z,nodelete)
target_compile_definitions(limiter PRIVATE LIMITER_DL_VERSION="${dl_version}")
target_link_libraries(limiter PRIVATE old_libdl)
set_target_properties(limiter PROPERTIES
  SKIP_BUILD_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

embed(limiter limiter ${CMAKE_CURRENT_BINARY_DIR}/liblimiter.so)
