#include "daemon/deviceplugin/allocatable_patcher.h"

namespace accelslice {

AllocatablePatcher::AllocatablePatcher(Loop& loop, Api& api, Problems& problems)
    : api_(api),
      problems_(problems),
      task_(loop.Add({.name = "patching the node's status", .may_block = true},
                     [this](TimePoint) { return RunOnce(); })) {}

std::shared_future<void> AllocatablePatcher::Announce(std::map<std::string, int> amounts) {
  const MutexLock lock(mutex_);
  amounts.merge(amounts_);
  amounts_ = std::move(amounts);
  task_.Wake();
  return waiters_.emplace_back().get_future();
}

TimePoint AllocatablePatcher::RunOnce() {
  std::map<std::string, int> amounts;
  std::vector<std::promise<void>> waiters;
  {
    const MutexLock lock(mutex_);
    amounts.swap(amounts_);
    waiters.swap(waiters_);
  }
  // A patch that fails is not repeated: the kubelet's own report follows within seconds.
  if (!amounts.empty())
    problems_.Report("patching the node's status", api_.PatchAllocatable(amounts));
  for (std::promise<void>& waiter : waiters) waiter.set_value();
  return kNever;
}

}  // namespace accelslice
