cmake_minimum_required(VERSION 3.25)
project(accelslice VERSION 0.2.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)
set(ACCELSLICE_SANITIZE "" CACHE STRING "Value for -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers
                    -fstack-protector-strong -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 raises these inside std::string and std::optional (GCC bugs 105329 and 80635).
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
else()
  # Clang finds a deprecated call inside libstdc++ 12's own std::stable_sort.
  add_compile_options(-Wthread-safety -Wno-deprecated-declarations)
endif()
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
if(ACCELSLICE_SANITIZE)
  # Optimising would double the time to build, which is longer than the time to test.
  add_compile_options(-fsanitize=${ACCELSLICE_SANITIZE} -fno-sanitize-recover=all -O0 -g1
                      -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${ACCELSLICE_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(event REQUIRED IMPORTED_TARGET libevent_core libevent_extra libevent_pthreads)

# Defines `target` as the static archives of some pkg-config modules. Linked statically, gRPC and
# its dependencies start in a quarter of the time and take half the memory. glibc stays dynamic,
# for dlopen. UNLISTED names archives that the modules need and do not list.
function(import_archives target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "UNLISTED")
  # pkg_check_modules would make some twenty calls, and one takes seconds for Debian 13's gRPC.
  execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --libs-only-l ${arg_UNPARSED_ARGUMENTS}
    OUTPUT_VARIABLE flags OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "(^| +)-l" ";" listed "${flags}")
  set(names ${listed} ${arg_UNLISTED})
  list(REMOVE_DUPLICATES names)
  list(REMOVE_ITEM names rt m dl pthread atomic)
  foreach(name IN LISTS names)
    set(candidates lib${name}.a ${name})
    if(ACCELSLICE_SANITIZE STREQUAL "thread")
      set(candidates ${name})  # Only a shared library's calls can be suppressed.
    endif()
    find_library(${name}_archive NAMES ${candidates} REQUIRED)
    list(APPEND archives ${${name}_archive})
  endforeach()
  list(JOIN archives "," archives)
  add_library(${target} INTERFACE)
  target_link_libraries(${target} INTERFACE
    "-Wl,--start-group,${archives},--end-group" Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

# Defines the library <name>_image, in which the symbols <name>_image and <name>_image_end enclose
# the bytes of `file`, which `target` builds.
function(embed name target file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}_image.cc)
  file(CONFIGURE OUTPUT ${source} CONTENT [[
asm(".pushsection .rodata; .globl ${name}_image, ${name}_image_end\n"
    "${name}_image: .incbin \"${file}\"; ${name}_image_end: .popsection");
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  add_library(${name}_image STATIC ${source})
  # A compiler cache cannot see that the file has changed.
  set_target_properties(${name}_image PROPERTIES CXX_COMPILER_LAUNCHER "")
  add_dependencies(${name}_image ${target})
endfunction()

import_archives(abseil absl_statusor absl_strings absl_str_format absl_time)
import_archives(protobuf protobuf zlib)
import_archives(grpc grpc++_unsecure protobuf libcares re2 zlib UNLISTED upb address_sorting)
import_archives(yaml yaml-cpp)
# Defined in every preset, so that the lint knows its flags.
add_library(tsan_grpc OBJECT EXCLUDE_FROM_ALL tests/tsan_grpc.cc)
if(ACCELSLICE_SANITIZE STREQUAL "thread")
  target_link_libraries(grpc INTERFACE tsan_grpc $<TARGET_OBJECTS:tsan_grpc>)
endif()

if(BUILD_TESTING)
  enable_testing()
endif()
add_custom_target(check_layers ALL
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake
  COMMENT "Checking the layers")

add_subdirectory(tests)
add_subdirectory(proto)
add_subdirectory(hal)
add_subdirectory(backends)
add_subdirectory(daemon)
add_subdirectory(deploy/package)
