add_gtest(hal_test
  SOURCES await_work_test.cc driver_test.cc host_root_test.cc pci_test.cc planner_test.cc serials_test.cc
    shared_library_test.cc
  LIBRARIES hal)

add_library(answer_library MODULE answer_library.cc)
add_dependencies(hal_test answer_library)
target_compile_definitions(hal_test PRIVATE ANSWER_LIBRARY="$<TARGET_FILE:answer_library>")
