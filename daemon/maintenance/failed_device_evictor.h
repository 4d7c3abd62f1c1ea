// With `evictFromFailedDevices`, evicts the pods that have been on an unhealthy device for
// `evictAfter`, if a controller would replace them. A device of unknown health may be working, so
// its pods stay.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/config/live_config.h"
#include "daemon/kube/api.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class FailedDeviceEvictor {
 public:
  static constexpr char kEventReason[] = "EvictedFromFailedDevice";

  FailedDeviceEvictor(Loop& loop, Api& api, WatchedPods watched_pods, const Ledger& ledger,
                      Problems& problems, const LiveConfig& config);

  // How many pods it has evicted. Thread-safe.
  int evictions() const { return evictions_; }

 private:
  struct Victim {
    std::string cause;
    TimePoint evict_at;  // kNever once it has been evicted.
    absl::Status refusal;
  };

  TimePoint RunOnce(TimePoint now);
  absl::Status EvictVictims(const Config& config, TimePoint now);
  void Evict(const PodObject& object, Victim& victim, TimePoint now);

  Api& api_;
  const WatchedPods watched_pods_;
  const Ledger& ledger_;
  Problems& problems_;
  const LiveConfig& config_;
  std::map<std::string, Victim> victims_;  // By pod UID.
  std::atomic<int> evictions_ = 0;
  Loop::Task& task_;
};

}  // namespace accelslice
