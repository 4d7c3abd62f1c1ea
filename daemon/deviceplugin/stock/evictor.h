// Evicts the pods that the default scheduler sent here in vain: those that a controller would
// replace at no cost, have never started, and still find no room after a wait. Their replacements
// go to another node or stay Pending.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "daemon/base/problems.h"
#include "daemon/config/live_config.h"
#include "daemon/deviceplugin/device_list_publisher.h"
#include "daemon/deviceplugin/stock/unplaceable_requests.h"
#include "daemon/deviceplugin/waiting_pods.h"
#include "daemon/kube/cluster_cache.h"

namespace accelslice {

class Evictor {
 public:
  static constexpr char kEventReason[] = "NoRoomOnDevices";

  Evictor(Loop& loop, Api& api, ClusterCache& cache, const Ledger& ledger, WaitingPods& waiting,
          DeviceListPublisher& publisher, UnplaceableRequests& unplaceable, Problems& problems,
          const LiveConfig& config);

  // How many pods it has evicted. Thread-safe.
  int evictions() const { return evictions_; }

 private:
  // A pod is evicted a round after it is marked, once the node lists less than the pod asks for.
  enum class Phase { kSpared, kMarked, kEvicted };

  TimePoint RunOnce(TimePoint now);
  absl::Status EvictStuckPods(TimePoint now);
  absl::Status SyncPod(const WaitingPod& waiting, bool scheduler_knows, TimePoint now);
  bool OutranksAHolder(const PodObject& object, const AllocationRequest& request,
                       const Snapshot& snapshot) const;
  absl::StatusOr<bool> IsReplacedAtNoCost(const PodObject& object);
  absl::Status Evict(const PodObject& object, const absl::Status& cause);

  Api& api_;
  ClusterCache& cache_;
  const Ledger& ledger_;
  WaitingPods& waiting_;
  DeviceListPublisher& publisher_;
  UnplaceableRequests& unplaceable_;
  Problems& problems_;
  const LiveConfig& config_;
  std::map<std::string, Phase> phases_;  // By pod UID.
  std::atomic<int> evictions_ = 0;
  Loop::Task& task_;
};

}  // namespace accelslice
