add_gtest(kubelet_test
  SOURCES checkpoint_test.cc pod_cgroups_test.cc pod_resources_test.cc
  LIBRARIES kubelet stand_in_kubelet)

add_gtest(usage_meter_test
  SOURCES host_processes_test.cc usage_meter_test.cc
  LIBRARIES kubelet ledger_rig)
