add_executable(accelslice
  await_registration.cc cleanup.cc daemon.cc drain.cc flags_file.cc handover.cc inspect.cc
  kubectl_plugin.cc main.cc selftest.cc serve.cc)
target_compile_definitions(accelslice PRIVATE ACCELSLICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(accelslice PRIVATE backends deviceplugin_hami deviceplugin_stock doctor dra
  inventory kubectl maintenance selftest status)

# Under this name, the program is `kubectl accelslice`.
set(plugin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kubectl-accelslice)
add_custom_command(TARGET accelslice POST_BUILD BYPRODUCTS ${plugin}
  COMMAND ${CMAKE_COMMAND} -E create_symlink accelslice ${plugin})
install(FILES ${plugin} TYPE BIN)
