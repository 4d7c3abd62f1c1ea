# Both programs run outside our control, in any image and on any host, so they take no sanitizer.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all -s)

# Needs only glibc 2.17, where the dl functions are in libdl.
add_library(limiter MODULE account.cc hip.cc hooks.cc hsa.cc level_zero.cc)
target_compile_options(limiter PRIVATE ${for_speed}
  -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden -U_GLIBCXX_ASSERTIONS)
target_link_options(limiter PRIVATE LINKER:-z,defs LINKER:-z,nodelete)
target_link_libraries(limiter PRIVATE -Wl,--push-state,--no-as-needed -l:libdl.so.2 -Wl,--pop-state)
set_target_properties(limiter PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(keep_preloads keep_preloads.cc)
target_link_libraries(keep_preloads PRIVATE nlohmann_json::nlohmann_json -static)
set_target_properties(keep_preloads PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

embed(limiter limiter ${CMAKE_CURRENT_BINARY_DIR}/liblimiter.so)
embed(keep_preloads keep_preloads ${CMAKE_CURRENT_BINARY_DIR}/keep_preloads)
add_library(limiter_images INTERFACE)
target_link_libraries(limiter_images INTERFACE keep_preloads_image limiter_image)
