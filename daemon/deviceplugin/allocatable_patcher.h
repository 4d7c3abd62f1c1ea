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
  TimePoint LastReport() const override;
  TimePoint LastOutage() const override { return cache_.last_outage(); }
  std::set<std::string> ResourcesOfArrivingPods(const Checkpoint& checkpoint) const override;

 private:
  TimePoint RunOnce(TimePoint now);
  void Observe(const NodeObject& node);

  const Clock& clock_;
  Api& api_;
  ClusterCache& cache_;
  Problems& problems_;
  std::function<void()> listener_ = [] {};

  mutable Mutex mutex_;
  Amounts unsent_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::promise<bool>> waiters_ ABSL_GUARDED_BY(mutex_);
  Amounts allocatable_ ABSL_GUARDED_BY(mutex_);
  std::string heartbeat_ ABSL_GUARDED_BY(mutex_);
  TimePoint last_report_ ABSL_GUARDED_BY(mutex_) = TimePoint::min();
  bool refused_ ABSL_GUARDED_BY(mutex_) = false;  // The latest patch was.
  // Until when a refusal is taken for an outage. Only the task uses this.
  TimePoint doubt_refusals_until_ = TimePoint::min();
  Loop::Task& task_;
};

}  // namespace accelslice
