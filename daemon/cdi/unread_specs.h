// The specs that the container runtime has yet to read. Thread-safe.
//
// containerd and CRI-O look CDI names up in a cache, which they fill again when the directory
// changes. They open each file under the lock that a lookup takes, so a container may start as soon
// as its file has been opened. Another reader can end the wait early, which costs one retry.
#pragma once

#include <condition_variable>
#include <map>
#include <span>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/mutex.h"
#include "hal/files.h"

namespace accelslice {

class UnreadSpecs {
 public:
  explicit UnreadSpecs(Loop& loop);

  // Call before `draft` is renamed into the runtime's sight.
  void Add(const std::string& name, const std::string& draft);
  bool Contains(const std::string& name) const;

  // Returns when each of `names` has been read, or was added `limit` ago. A runtime that started
  // before the directory existed reads nothing until it creates its first container.
  void AwaitRead(std::span<const std::string> names, Duration limit);

 private:
  struct Unread {
    int watch = 0;
    TimePoint added;
  };

  void ForgetOpened();

  const FileDescriptor inotify_;
  mutable Mutex mutex_;
  std::condition_variable_any opened_;
  std::map<std::string, Unread> unread_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
