// Keeps the ledger in step with the pods, on a thread of its own, since the kubelet never says that
// a pod has ended. A grant ends when the pod's cgroup is gone or empty and the kubelet's checkpoint
// no longer has it. Silence or an error never ends one.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <thread>

#include "daemon/base/alarm.h"
#include "daemon/base/problems.h"
#include "daemon/deviceplugin/pod_resolver.h"
#include "daemon/deviceplugin/pre_start_handler.h"
#include "daemon/kubelet/pod_cgroups.h"

namespace accelslice {

class PodGarbageCollector {
 public:
  PodGarbageCollector(std::string device_plugin_directory, const std::string& cgroup_root,
                      Ledger& ledger, PodResolver& resolver, PreStartHandler& pre_start,
                      Problems& problems);
  ~PodGarbageCollector() { Stop(); }

  void Start();
  void Stop();

 private:
  void Run();
  // Unless `all`, it looks only at the grants whose pods have left the checkpoint.
  absl::Status FollowPods(bool all);
  std::set<std::string> AllPods(const PodResolver::View& view) const;
  void Repair();

  const std::string device_plugin_directory_;
  Ledger& ledger_;
  PodResolver& resolver_;
  PreStartHandler& pre_start_;
  Problems& problems_;

  // Only the thread uses these.
  PodCgroups cgroups_;
  TimePoint next_refresh_;
  uint64_t repaired_version_ = 0;

  Alarm alarm_;
  std::thread thread_;
};

}  // namespace accelslice
