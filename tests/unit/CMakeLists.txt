add_library(test_support STATIC file_tree.cc)
target_link_libraries(test_support PUBLIC hal GTest::gmock)

# The folders here mirror the source tree.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM lists ${CMAKE_CURRENT_LIST_FILE})
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
