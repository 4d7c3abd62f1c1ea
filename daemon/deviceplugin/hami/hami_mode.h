// The front end for Volcano and HAMi, which pick devices themselves. The kubelet gets only tokens
// of each count resource; the choice is read from the annotations of the pod that those tokens lead
// to. Devices that the scheduler does not know are offered as under the stock scheduler.
// Thread-safe.
#pragma once

#include "daemon/deviceplugin/hami/hami_devices.h"
#include "daemon/deviceplugin/scheduler_mode.h"
#include "daemon/kube/api.h"

namespace accelslice {

class HamiMode : public SchedulerMode {
 public:
  HamiMode(Scheduler scheduler, Api& api, const SchedulerMode& stock)
      : scheduler_(scheduler), api_(api), stock_(stock) {}

  void AddDeviceLists(const Snapshot& snapshot, DeviceLists& lists) const override;
  absl::StatusOr<AllocationRequest> ReadRequest(const Snapshot& snapshot,
                                                const PodRecord& record) const override;

 private:
  const Scheduler scheduler_;
  Api& api_;
  const SchedulerMode& stock_;
};

}  // namespace accelslice
