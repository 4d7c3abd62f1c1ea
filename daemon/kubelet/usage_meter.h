// What each slice really uses, from the driver's readings by partition or by process. Unlike the
// limiter's counters, these figures are not the container's to write. Nothing is decided by them.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/kube/api.h"
#include "daemon/ledger/ledger.h"
#include "hal/host_root.h"

namespace accelslice {

struct SliceUsage {
  Consumption measured;
  // Says who is above the slice's memory and by how much, if overhead does not explain it.
  std::string overrun;
};

// By owner UID and index among the grant's slices. A slice of which nothing is reported is missing.
// A container's processes on a device all count for the first of its slices there.
using SliceUsages = std::map<std::pair<std::string, size_t>, SliceUsage>;

class UsageMeter {
 public:
  // `watched_pods` tells who uses a claim, and is null without API access.
  UsageMeter(Loop& loop, const Ledger& ledger, WatchedPods watched_pods, HostRoot root,
             Problems& problems);

  // These are thread-safe.
  // Call after each scan, so that its processes are looked up before their ids are reused.
  void Wake();
  SliceUsages usages() const;

 private:
  TimePoint RunOnce(TimePoint now);

  const Ledger& ledger_;
  const WatchedPods watched_pods_;
  const HostRoot root_;
  Problems& problems_;
  mutable Mutex mutex_;
  SliceUsages usages_ ABSL_GUARDED_BY(mutex_);
  Loop::Task& task_;
};

}  // namespace accelslice
