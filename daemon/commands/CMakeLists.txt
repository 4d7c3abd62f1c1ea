add_executable(accelslice
  await_registration.cc daemon.cc flags_file.cc handover.cc inspect.cc main.cc selftest.cc serve.cc)
target_compile_definitions(accelslice PRIVATE ACCELSLICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(accelslice PRIVATE
  backends deviceplugin_hami deviceplugin_stock doctor dra inventory selftest status)
