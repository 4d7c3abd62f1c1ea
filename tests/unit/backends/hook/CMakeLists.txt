add_gtest(hook_test SOURCES hook_test.cc LIBRARIES hal)
target_compile_definitions(hook_test PRIVATE HOOK="$<TARGET_FILE:hook>")
add_dependencies(hook_test hook)
