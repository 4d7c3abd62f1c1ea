add_executable(run-pod run_pod.cc)
target_link_libraries(run-pod PRIVATE stand_in_kubelet)
