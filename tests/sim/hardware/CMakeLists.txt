find_package(CLI11 REQUIRED)

add_library(sim_hardware STATIC
  kernel.cc
  profiles.cc
  simulator.cc
  sysfs.cc
  tree.cc)
target_link_libraries(sim_hardware PUBLIC hal PRIVATE nlohmann_json::nlohmann_json)

# add_stand_in(NAME SOURCE...): builds a stand-in for a vendor's library, and embeds it in
# sim_hardware for EMBEDDED_LIBRARY(NAME).
function(add_stand_in name)
  add_library(${name}_stand_in MODULE ${ARGN})
  target_link_options(${name}_stand_in PRIVATE -s)
  if(ACCELSLICE_SANITIZE)
    # Like the vendor's library, it has its own names for the types that it shares with a backend.
    target_compile_options(${name}_stand_in PRIVATE -fno-sanitize=function)
    # Tests hide a symbol by renaming it, and the coverage tables refer to every one.
    target_link_options(${name}_stand_in PRIVATE LINKER:-Bsymbolic-functions)
  endif()
  embed(${name} ${name}_stand_in ${CMAKE_CURRENT_BINARY_DIR}/lib${name}_stand_in.so)
  target_link_libraries(sim_hardware PRIVATE ${name}_image)
endfunction()

# Each vendor's folder adds its sources to sim_hardware.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

add_executable(accelslice-sim main.cc)
target_link_libraries(accelslice-sim PRIVATE sim_hardware CLI11::CLI11)
