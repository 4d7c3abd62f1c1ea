add_gtest(kubelet_test
  SOURCES checkpoint_test.cc pod_cgroups_test.cc pod_resources_test.cc
  LIBRARIES kubelet stand_in_kubelet)
