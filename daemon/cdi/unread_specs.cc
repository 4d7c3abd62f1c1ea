#include "daemon/cdi/unread_specs.h"

#include <sys/inotify.h>

#include "daemon/base/inotify.h"

namespace accelslice {

UnreadSpecs::UnreadSpecs(Loop& loop) : inotify_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  loop.Add({.name = "watching the CDI files", .descriptor = inotify_.get()}, [this](TimePoint) {
    ForgetOpened();
    return kNever;
  });
}

void UnreadSpecs::Add(const std::string& name, const std::string& draft) {
  const MutexLock lock(mutex_);
  // The watch follows the file through its rename, and also fires when the file is removed. If it
  // cannot be made, the wait runs to its limit.
  unread_[name] = {inotify_add_watch(inotify_.get(), draft.c_str(), IN_OPEN | IN_ONESHOT),
                   SteadyClock::now()};
}

bool UnreadSpecs::Contains(const std::string& name) const {
  const MutexLock lock(mutex_);
  return unread_.contains(name);
}

void UnreadSpecs::AwaitRead(std::span<const std::string> names, Duration limit) {
  const MutexLock lock(mutex_);
  for (const std::string& name : names) {
    while (unread_.contains(name) && SteadyClock::now() < unread_[name].added + limit) {
      opened_.wait_until(mutex_, unread_[name].added + limit);
    }
    unread_.erase(name);
  }
}

void UnreadSpecs::ForgetOpened() {
  const MutexLock lock(mutex_);
  const std::set<int> fired = ReadFiredWatches(inotify_);
  std::erase_if(unread_, [&](const auto& entry) { return fired.contains(entry.second.watch); });
  opened_.notify_all();
}

}  // namespace accelslice
