# Stand-ins for the runtimes in a container, and programs that use them. All lie in one directory,
# which a pod can mount. A sanitizer's library could not load behind a preloaded one.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all LINKER:--disable-new-dtags)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/runtimes)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN)

function(add_runtime target name version)
  add_library(${target} SHARED ${target}.cc ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${target}.map)
    target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${target}.map)
  endif()
endfunction()

add_runtime(hsa_runtime hsa-runtime64 1)
add_runtime(hip_runtime amdhip64 6)
target_link_libraries(hip_runtime PUBLIC hsa_runtime)

add_runtime(cuda_driver cuda 1)
target_link_libraries(cuda_driver PUBLIC nvidia_packages)
target_link_options(cuda_driver PRIVATE LINKER:-Bsymbolic)
# Makes cuda.h declare every variant of a function, under its exported name.
target_compile_definitions(cuda_driver PUBLIC __CUDA_API_VERSION_INTERNAL)
add_runtime(nvml_memory nvidia-ml 1)
target_link_libraries(nvml_memory PUBLIC nvidia_packages)

add_library(workload SHARED workload.cc workload_cuda.cc workload_rocm.cc)
target_link_libraries(workload PRIVATE cuda_driver hip_runtime nvml_memory)
add_executable(workload_linked workload_main.cc)
target_link_libraries(workload_linked PRIVATE workload)
add_executable(workload_wheel workload_main.cc)
target_compile_definitions(workload_wheel PRIVATE WHEEL)

add_executable(real_hip real_hip.cc)
target_link_libraries(real_hip PRIVATE -l:libamdhip64.so.5)
set_target_properties(real_hip PROPERTIES INSTALL_RPATH "")

add_executable(real_cuda real_cuda.cc)
target_link_libraries(real_cuda PRIVATE nvidia_packages ${nvidia_dir}/lib/libcudart_static.a)
set_target_properties(real_cuda PROPERTIES INSTALL_RPATH ${nvidia_dir}/lib)

add_custom_target(runtimes DEPENDS real_cuda real_hip workload_linked workload_wheel)

# Debian has Level Zero for no other CPU.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # The loader refuses a driver that lacks any table's getter.
  find_path(level_zero_headers level_zero/ze_ddi.h REQUIRED)
  file(GLOB headers ${level_zero_headers}/level_zero/ze*_ddi.h)
  set(getters "")
  foreach(header IN LISTS headers)
    file(STRINGS ${header} names REGEX "^ze.?Get[A-Za-z]+ProcAddrTable")
    list(TRANSFORM names REPLACE "(.*ProcAddrTable).*" "extern \"C\" [[gnu::weak]] int \\1() { return 0 SEMICOLON }\n")
    string(APPEND getters ${names})
  endforeach()
  string(REPLACE "SEMICOLON" ";" getters "${getters}")
  file(CONFIGURE OUTPUT empty_getters.cc CONTENT "${getters}")
  add_runtime(level_zero_driver ze_intel_gpu 1 ${CMAKE_CURRENT_BINARY_DIR}/empty_getters.cc)
  add_dependencies(runtimes level_zero_driver)

  target_sources(workload PRIVATE workload_level_zero.cc)
  target_link_libraries(workload PRIVATE ze_loader)
endif()
