// The mode for Volcano and HAMi, which pick devices themselves. The kubelet gets only tokens
// of each count resource; the choice is read from the annotations of the pod that those tokens lead
// to. Devices that the scheduler does not know are offered as under the stock scheduler.
// Thread-safe.
#pragma once

#include "daemon/deviceplugin/hami/hami_pools.h"
#include "daemon/deviceplugin/scheduler_mode.h"
#include "daemon/kube/cluster_cache.h"

namespace accelslice {

class HamiMode : public SchedulerMode {
 public:
  HamiMode(Scheduler scheduler, ClusterCache& cache, const SchedulerMode& stock)
      : scheduler_(scheduler), cache_(cache), stock_(stock) {}

  void AddDeviceLists(const Snapshot& snapshot, DeviceLists& lists) const override;
  absl::StatusOr<AllocationRequest> ReadRequest(const Snapshot& snapshot,
                                                const PodRecord& record) const override;

 private:
  const Scheduler scheduler_;
  ClusterCache& cache_;
  const SchedulerMode& stock_;
};

}  // namespace accelslice
