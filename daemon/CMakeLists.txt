add_subdirectory(system)
add_subdirectory(config)
add_subdirectory(inventory)
add_subdirectory(ledger)
add_subdirectory(cdi)
add_subdirectory(kubelet)
add_subdirectory(cluster)
add_subdirectory(operator)
add_subdirectory(doctor)

add_executable(accelslice daemon.cc inspect.cc main.cc serve.cc)
target_compile_definitions(accelslice PRIVATE ACCELSLICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(accelslice PRIVATE
  backends cdi cluster doctor inventory kubelet limiter_images operator_api)
