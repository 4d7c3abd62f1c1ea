add_gtest(kubelet_test
  SOURCES
    checkpoint_test.cc
    falls_test.cc
    pod_cgroups_test.cc
    pod_resources_test.cc
    slice_sharing_test.cc
    withdrawals_test.cc
  LIBRARIES kubelet ledger_rig stand_in_kubelet)
