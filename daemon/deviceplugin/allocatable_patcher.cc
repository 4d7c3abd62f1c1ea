#include "daemon/deviceplugin/allocatable_patcher.h"

#include <utility>

namespace accelslice {

AllocatablePatcher::AllocatablePatcher(Loop& loop, Api& api, ClusterCache& cache,
                                       Problems& problems)
    : api_(api),
      cache_(cache),
      problems_(problems),
      task_(loop.Add({.name = "patching the node's status", .may_block = true},
                     [this](TimePoint) { return RunOnce(); })) {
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

TimePoint AllocatablePatcher::RunOnce() {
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
  has_patched_ |= patched.ok();
  // An API server that is starting refuses even those whom it has served before.
  const bool away = (has_patched_ && absl::IsPermissionDenied(patched)) ||
                    absl::IsUnavailable(patched) || absl::IsDeadlineExceeded(patched) ||
                    absl::IsResourceExhausted(patched) || absl::IsInternal(patched);
  const MutexLock lock(mutex_);
  refused_ = !patched.ok() && !away;
  for (std::promise<bool>& waiter : waiters) waiter.set_value(!away);
  return kNever;
}

void AllocatablePatcher::Observe(const NodeObject& node) {
  {
    const MutexLock lock(mutex_);
    if (std::exchange(allocatable_, node.allocatable) == node.allocatable) return;
  }
  listener_();
}

}  // namespace accelslice
