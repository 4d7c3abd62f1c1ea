// Ends a binding by Volcano or HAMi as soon as the kubelet has admitted the pod, long before its
// image is pulled: it releases the node's lock and sets the pod's bind phase. It goes by what the
// API server shows, so it picks up after a crash. Not thread-safe.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "daemon/base/clock.h"
#include "daemon/deviceplugin/hami/annotations.h"
#include "daemon/deviceplugin/hami/hami_pools.h"
#include "daemon/kube/cluster_cache.h"
#include "daemon/kubelet/checkpoint.h"

namespace accelslice {

class BindCompleter {
 public:
  BindCompleter(Api& api, ClusterCache& cache) : api_(api), cache_(cache) {}

  // Completes the bindings of pods that have reached the checkpoint since the last call.
  absl::Status CompleteNewBindings(const HamiPools& pools, const Checkpoint& checkpoint);
  // Deals with a lock whose pod never reached it.
  absl::Status ClearStaleLock(const HamiPools& pools, const Checkpoint& checkpoint, TimePoint now);

 private:
  absl::Status Complete(const HamiPools& pools, const Checkpoint& checkpoint, const PodObject& pod);
  // Removes the lock if `ours` accepts it.
  absl::Status Unlock(const std::function<bool(const NodeLock&)>& ours);

  Api& api_;
  ClusterCache& cache_;
  std::set<std::string> completed_;  // Pod UIDs.
  std::string watched_lock_;
  TimePoint watched_since_;
};

}  // namespace accelslice
