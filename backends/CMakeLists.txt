add_library(backends STATIC backends.cc)
target_include_directories(backends PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(backends PUBLIC hal PRIVATE hook_image limiter_image)

add_subdirectory(hook)
add_subdirectory(limiter)

# A vendor is a folder with a backend.h and a library named <folder>_backend. The generated
# vendors.h includes all those headers.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */backend.h)
set(includes "")
foreach(header IN LISTS headers)
  cmake_path(GET header PARENT_PATH vendor)
  add_subdirectory(${vendor})
  target_link_libraries(backends PRIVATE ${vendor}_backend)
  string(APPEND includes "#include \"backends/${header}\"\n")
endforeach()
file(CONFIGURE OUTPUT vendors.h CONTENT "${includes}")
