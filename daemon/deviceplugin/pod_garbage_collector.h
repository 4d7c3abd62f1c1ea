// Keeps the ledger in step with the pods, since the kubelet never says that a pod has ended. A
// grant ends when the pod's cgroup is gone or empty and the kubelet's checkpoint no longer has it.
// Silence or an error never ends one. It calls no driver, so no vendor's hang delays it.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/deviceplugin/pod_resolver.h"
#include "daemon/deviceplugin/pre_start_handler.h"
#include "daemon/kubelet/pod_cgroups.h"

namespace accelslice {

class PodGarbageCollector {
 public:
  PodGarbageCollector(Loop& loop, std::string device_plugin_directory,
                      const std::string& cgroup_root, Ledger& ledger, PodResolver& resolver,
                      PreStartHandler& pre_start, WaitingPods& waiting, Problems& problems);

 private:
  TimePoint RunOnce(TimePoint now);
  // Unless `all`, it looks only at the grants whose pods have left the checkpoint.
  absl::Status SyncPods(bool all, TimePoint now);
  std::set<std::string> AllPods(const PodResolver::View& view) const;
  // Asks the kubelet whether the idle pods that it still lists have ended.
  absl::Status RefreshCheckpointIfDue(IdlePods idle, const Checkpoint& checkpoint, TimePoint now);

  const std::string device_plugin_directory_;
  Ledger& ledger_;
  PodResolver& resolver_;
  PreStartHandler& pre_start_;
  WaitingPods& waiting_;
  Problems& problems_;
  PodCgroups cgroups_;
  TimePoint next_round_;
  IdlePods listed_idle_;
  TimePoint listed_idle_since_;
  TimePoint next_refresh_;
  Loop::Task& task_;
};

}  // namespace accelslice
