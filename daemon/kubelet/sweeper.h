// Keeps the ledger in step with the pods, on a thread of its own, since the kubelet never says that
// a pod has ended. A grant ends when the pod's cgroup is gone or empty and the kubelet's checkpoint
// no longer has it. Silence or an error never ends one.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <thread>

#include "daemon/kubelet/gate.h"
#include "daemon/kubelet/pod_cgroups.h"
#include "daemon/kubelet/pod_finder.h"
#include "daemon/system/alarm.h"
#include "daemon/system/problems.h"

namespace accelslice {

class Sweeper {
 public:
  Sweeper(std::string device_plugin_directory, const std::string& cgroup_root, Ledger& ledger,
          PodFinder& finder, Gate& gate, Problems& problems);
  ~Sweeper() { Stop(); }

  void Start();
  void Stop();

 private:
  void Run();
  // Unless `all`, it looks only at the grants whose pods have left the checkpoint.
  absl::Status FollowPods(bool all);
  std::set<std::string> AllPods(const PodFinder::View& view) const;
  void Repair();

  const std::string device_plugin_directory_;
  Ledger& ledger_;
  PodFinder& finder_;
  Gate& gate_;
  Problems& problems_;

  // Only the thread uses these.
  PodCgroups cgroups_;
  Clock::time_point next_refresh_;
  uint64_t repaired_version_ = 0;

  Alarm alarm_;
  std::thread thread_;
};

}  // namespace accelslice
