add_gtest(kubelet_test SOURCES pod_cgroups_test.cc slice_sharing_test.cc LIBRARIES kubelet)
