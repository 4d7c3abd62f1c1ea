// Ends a binding by Volcano or HAMi as soon as the kubelet has admitted the pod, long before its
// image is pulled: it releases the node's lock and sets the pod's bind phase. It goes by what the
// API server shows, so it picks up after a crash. Not thread-safe.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "daemon/cluster/annotations.h"
#include "daemon/cluster/api.h"
#include "daemon/cluster/books.h"
#include "daemon/kubelet/checkpoint.h"

namespace accelslice {

class BindCloser {
 public:
  explicit BindCloser(Api& api) : api_(api) {}

  // Closes the bindings of pods that have reached the checkpoint since the last call.
  absl::Status CloseNew(const Books& books, const Checkpoint& checkpoint);
  // Deals with a lock whose pod never reached it.
  absl::Status ClearStaleLock(const Books& books, const Checkpoint& checkpoint,
                              Clock::time_point now);

 private:
  absl::Status Close(const Books& books, const Checkpoint& checkpoint, const PodObject& pod);
  // Removes the lock if `ours` accepts it.
  absl::Status Unlock(const std::function<bool(const NodeLock&)>& ours);

  Api& api_;
  std::set<std::string> closed_;  // Pod UIDs.
  std::string watched_lock_;
  Clock::time_point watched_since_;
};

}  // namespace accelslice
