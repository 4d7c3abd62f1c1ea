#include "daemon/deviceplugin/allocatable_patcher.h"

#include <algorithm>
#include <utility>

namespace accelslice {

AllocatablePatcher::AllocatablePatcher(Loop& loop, Api& api, ClusterCache& cache,
                                       Problems& problems)
    : clock_(loop.clock()),
      api_(api),
      cache_(cache),
      problems_(problems),
      task_(loop.Add({.name = "patching the node's status", .may_block = true},
                     std::bind_front(&AllocatablePatcher::RunOnce, this))) {
  cache.SubscribeToNode(std::bind_front(&AllocatablePatcher::Observe, this));
}

std::shared_future<bool> AllocatablePatcher::Announce(Amounts amounts) {
  const MutexLock lock(mutex_);
  amounts.merge(unsent_);
  unsent_ = std::move(amounts);
  task_.Wake();
  return waiters_.emplace_back().get_future();
}

Amounts AllocatablePatcher::Allocatable() const {
  const MutexLock lock(mutex_);
  return refused_ ? Amounts() : allocatable_;
}

TimePoint AllocatablePatcher::LastReport() const {
  const MutexLock lock(mutex_);
  return last_report_;
}

std::set<std::string> AllocatablePatcher::ResourcesOfArrivingPods(
    const Checkpoint& checkpoint) const {
  std::set<std::string> resources;
  for (const auto& [uid, object] : cache_.WatchedPods()) {
    if (!object.pending || object.deleting || checkpoint.contains(uid)) continue;
    for (const PodObject::Container& container : object.containers) {
      for (const auto& [resource, count] : container.limits) {
        if (count > 0) resources.insert(resource);
      }
    }
  }
  return resources;
}

TimePoint AllocatablePatcher::RunOnce(TimePoint now) {
  cache_.WatchNode();
  cache_.WatchPods();
  Amounts amounts;
  std::vector<std::promise<bool>> waiters;
  {
    const MutexLock lock(mutex_);
    amounts.swap(unsent_);
    waiters.swap(waiters_);
  }
  if (waiters.empty()) return kNever;
  const absl::Status patched = api_.PatchAllocatable(amounts);
  problems_.Report("patching the node's status", patched);
  // An API server that is starting refuses even those whom it has served before.
  const bool forbidden = absl::IsPermissionDenied(patched);
  if (patched.ok()) doubt_refusals_until_ = kNever;
  if (forbidden)
    doubt_refusals_until_ = std::min(doubt_refusals_until_, now + std::chrono::minutes(1));
  const bool away = (forbidden && now < doubt_refusals_until_) || absl::IsUnavailable(patched) ||
                    absl::IsDeadlineExceeded(patched) || absl::IsResourceExhausted(patched) ||
                    absl::IsInternal(patched);
  const MutexLock lock(mutex_);
  refused_ = !patched.ok() && !away;
  for (std::promise<bool>& waiter : waiters) waiter.set_value(!away);
  return kNever;
}

void AllocatablePatcher::Observe(const NodeObject& node) {
  {
    const MutexLock lock(mutex_);
    if (!heartbeat_.empty() && heartbeat_ != node.heartbeat) last_report_ = clock_.Now();
    heartbeat_ = node.heartbeat;
    if (std::exchange(allocatable_, node.allocatable) == node.allocatable) return;
  }
  listener_();
}

}  // namespace accelslice
