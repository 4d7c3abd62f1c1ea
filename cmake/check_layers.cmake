# Fails if a source file includes a header of a layer that it must not know. All targets share one
# include path, so the compiler alone would let that pass. Run with -DROOT=<source directory>.
cmake_minimum_required(VERSION 3.25)

# A folder of daemon/ may include its own headers, and those of the folders before it. The two front
# ends know nothing of each other.
set(layers
  base config cdi inventory ledger kube kubelet deviceplugin dra status maintenance kubectl doctor
  selftest commands)

# Sets `allowed` to a regular expression for the project's headers that `file` may include.
function(allowed_headers file)
  if(file MATCHES "^hal/")
    set(allowed "hal/")
  elseif(file MATCHES "^backends/([^/]+)/")
    set(allowed "hal/|backends/${CMAKE_MATCH_1}/")
  elseif(file MATCHES "^backends/")
    set(allowed "hal/|backends/")
  elseif(file MATCHES "^daemon/commands/")
    set(allowed "hal/|daemon/|backends/backends.h")
  elseif(file MATCHES "^daemon/([^/]+)/")
    list(FIND layers ${CMAKE_MATCH_1} position)
    if(position EQUAL -1)
      message(FATAL_ERROR "daemon/${CMAKE_MATCH_1} is not among the layers of ${CMAKE_CURRENT_LIST_FILE}")
    endif()
    list(SUBLIST layers 0 ${position} lower)
    if(CMAKE_MATCH_1 STREQUAL "dra")
      list(REMOVE_ITEM lower deviceplugin)
    endif()
    list(APPEND lower ${CMAKE_MATCH_1})
    list(JOIN lower "|" folders)
    # A subfolder, such as one scheduler's, is known only to itself and to commands/.
    cmake_path(GET file PARENT_PATH folder)
    set(allowed "hal/|daemon/(${folders})/[^/]+$|${folder}/[^/]+$")
  endif()
  set(allowed "^(${allowed})" PARENT_SCOPE)
endfunction()

foreach(top hal backends daemon)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${top}/*.h ${ROOT}/${top}/*.cc)
  foreach(file IN LISTS files)
    allowed_headers(${file})
    file(STRINGS ${ROOT}/${file} includes REGEX "^#include \"(hal|backends|daemon|tests)/")
    foreach(line IN LISTS includes)
      string(REGEX REPLACE "^#include \"([^\"]+).*" "\\1" header "${line}")
      if(NOT header MATCHES "${allowed}")
        message(SEND_ERROR "${file} must not include ${header}")
      endif()
    endforeach()
  endforeach()
endforeach()
