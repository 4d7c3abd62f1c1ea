// Writes the events of grants and faults, and the node's condition, to the API server. No pod waits
// for it.
#pragma once

#include <deque>
#include <optional>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/kube/cluster_cache.h"
#include "daemon/ledger/ledger.h"
#include "daemon/status/fault_events.h"
#include "daemon/status/grant_events.h"

namespace accelslice {

inline constexpr char kHealthCondition[] = "AccelsliceDevicesHealthy";

class Announcer {
 public:
  // While the API server is away, the oldest events beyond this many are dropped.
  static constexpr size_t kMostUnsent = 500;

  // It says nothing of health until `backends` have been scanned. The cache's watches must end
  // before the announcer does.
  Announcer(Loop& loop, Api& api, ClusterCache& cache, Ledger& ledger, size_t backends,
            Problems& problems);

 private:
  TimePoint RunOnce(TimePoint now);
  // `node` has no UID while the watch fails.
  void Observe(const NodeObject& node);
  absl::Status SyncCondition(const Snapshot& snapshot);
  absl::Status SendEvents(TimePoint now);

  Api& api_;
  const ClusterCache& cache_;
  const Ledger& ledger_;
  const size_t backends_;
  Problems& problems_;

  // Only the task uses these.
  GrantEvents grants_;
  FaultEvents faults_;
  std::deque<Event> unsent_;
  TimePoint retry_at_;
  Duration backoff_{};
  bool logged_refusal_ = false;

  Mutex mutex_;
  bool watches_node_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<NodeCondition> on_node_ ABSL_GUARDED_BY(mutex_);
  Loop::Task& task_;
};

}  // namespace accelslice
