// With `preemptForPriority`, makes room for a waiting pod by evicting pods of lower priority. The
// scheduler cannot do that well, since it sees the node's totals and not which pod is on which
// device.
#pragma once

#include <atomic>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/config/live_config.h"
#include "daemon/deviceplugin/waiting_pods.h"
#include "daemon/kube/api.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class Preemptor {
 public:
  static constexpr char kEventReason[] = "PreemptedOnDevice";

  Preemptor(Loop& loop, Api& api, WatchedPods watched_pods, const Ledger& ledger,
            WaitingPods& waiting, Problems& problems, const LiveConfig& config);

  // How many pods it has evicted. Thread-safe.
  int evictions() const { return evictions_; }

 private:
  TimePoint RunOnce(TimePoint now);
  // After an error, the pods that it has not come to stay nominated as they were.
  absl::Status MakeRoom(TimePoint now);
  bool IsEnding(const PodsByUid& pods, const std::string& uid) const;
  // The victims for one pod, all of which may be evicted.
  absl::StatusOr<std::set<std::string>> FindVictims(const Snapshot& snapshot,
                                                    const AllocationRequest& request,
                                                    const Turn& turn, const PodsByUid& pods,
                                                    TimePoint now);
  absl::Status Evict(const PodObject& victim, const PodObject& preemptor);

  struct Exemption {
    TimePoint until;
    absl::Status cause;
  };

  Api& api_;
  const WatchedPods watched_pods_;
  const Ledger& ledger_;
  WaitingPods& waiting_;
  Problems& problems_;
  const LiveConfig& config_;
  std::set<std::string> evicted_;            // The watch may not show it yet.
  std::map<std::string, Exemption> exempt_;  // The pods whose dry run was refused.
  std::atomic<int> evictions_ = 0;
  Loop::Task& task_;
};

}  // namespace accelslice
