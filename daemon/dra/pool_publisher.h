// Keeps the node's ResourceSlices in step with the ledger, and mends them when somebody else
// deletes or edits them, as a starting kubelet does. It writes only when they differ. Thread-safe.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/kube/cluster_cache.h"
#include "daemon/kube/resource_api.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class PoolPublisher {
 public:
  // How long the first pool waits for the slowest of the first scans.
  static constexpr std::chrono::seconds kLongestWaitForScans{3};

  struct State {
    std::optional<DraFeatures> features;
    absl::Status published = absl::UnavailableError("the pool has not been published yet");
    bool ever_published = false;
    bool withdrawn = false;  // It has tried to, since Withdraw.
  };

  // `backends` is how many are scanned. `on_features` is called when they have been found.
  PoolPublisher(Loop& loop, std::string node_name, size_t backends, const Ledger& ledger,
                ResourceApi& api, ClusterCache& cache, Problems& problems,
                std::function<void()> on_features);

  // While the kubelet has not registered the driver, a pod would be refused and wait over a minute
  // for its next try. So until then the publisher makes no call.
  void SetRegistered(bool registered);
  // Deletes the slices, for good.
  void Withdraw();
  // Call when the ledger changes.
  void Wake() { task_.Wake(); }

  State state() const;

 private:
  using Pool = std::vector<SliceContent>;
  using Slices = std::map<std::string, ResourceSliceObject>;  // By UID.

  TimePoint RunOnce(TimePoint now);
  absl::Status Publish(const Snapshot& snapshot, TimePoint now);
  absl::StatusOr<DraFeatures> FindFeatures();
  bool IsPublished(const Pool& pool, const Slices& slices) const;
  // Takes over the slices of an earlier daemon, if they are right.
  bool Adopt(const Pool& pool, const Slices& slices, const std::string& node_uid);
  absl::Status Write(const Pool& pool, Slices slices, const std::string& node_uid);
  absl::Status Delete(const Slices& slices);

  const std::string node_name_;
  const size_t backends_;
  const Ledger& ledger_;
  ResourceApi& api_;
  ClusterCache& cache_;
  Problems& problems_;
  const std::function<void()> on_features_;
  const TimePoint scans_due_;

  mutable Mutex mutex_;
  State state_ ABSL_GUARDED_BY(mutex_);
  bool registered_ ABSL_GUARDED_BY(mutex_) = false;
  bool withdrawing_ ABSL_GUARDED_BY(mutex_) = false;

  // Only the task uses these.
  std::optional<DraFeatures> features_;  // Empty when they must be found again.
  TimePoint last_outage_ = TimePoint::min();
  std::optional<Pool> published_;
  Slices stored_;  // What the server made of `published_`.
  int64_t generation_ = 0;
  Duration backoff_{};
  TimePoint held_until_;
  TimePoint repairs_paid_until_;

  Loop::Task& task_;
  WatchCache<ResourceSliceObject> watched_{"the node's ResourceSlices", api_.slices()};
};

}  // namespace accelslice
