
add_subdirectory(hardware)
