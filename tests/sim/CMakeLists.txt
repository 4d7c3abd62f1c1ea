add_subdirectory(hardware)
add_subdirectory(kubelet)
add_subdirectory(demo)
add_subdirectory(plugin)
