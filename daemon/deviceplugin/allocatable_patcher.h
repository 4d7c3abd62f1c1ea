// Writes falling amounts into the node's status. The kubelet would take up to ten seconds to do so,
// and the scheduler would meanwhile send pods that fail admission.
#pragma once

#include <vector>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/deviceplugin/node_status_patcher.h"
#include "daemon/kube/cluster_cache.h"

namespace accelslice {

class AllocatablePatcher : public NodeStatusPatcher {
 public:
  // The cache's watches must end before the patcher does.
  AllocatablePatcher(Loop& loop, Api& api, ClusterCache& cache, Problems& problems);

  std::shared_future<bool> Announce(Amounts amounts) override;
  Amounts Allocatable() const override;
  void Subscribe(std::function<void()> listener) override { listener_ = std::move(listener); }
  TimePoint LastOutage() const override { return cache_.last_outage(); }
  std::set<std::string> ResourcesOfArrivingPods(const Checkpoint& checkpoint) const override;

 private:
  TimePoint RunOnce();
  void Observe(const NodeObject& node);

  Api& api_;
  ClusterCache& cache_;
  Problems& problems_;
  std::function<void()> listener_ = [] {};

  mutable Mutex mutex_;
  Amounts unsent_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::promise<bool>> waiters_ ABSL_GUARDED_BY(mutex_);
  Amounts allocatable_ ABSL_GUARDED_BY(mutex_);
  bool refused_ ABSL_GUARDED_BY(mutex_) = false;  // The latest patch was.
  bool has_patched_ = false;                      // Only the task uses this.
  Loop::Task& task_;
};

}  // namespace accelslice
