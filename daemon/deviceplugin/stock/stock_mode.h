// The mode for the stock scheduler: devices for R, and tokens for R-memory-gib and
// R-core-percent. Thread-safe.
#pragma once

#include "daemon/deviceplugin/scheduler_mode.h"
#include "daemon/deviceplugin/stock/unplaceable_requests.h"

namespace accelslice {

class StockMode : public SchedulerMode {
 public:
  explicit StockMode(UnplaceableRequests& unplaceable) : unplaceable_(unplaceable) {}

  void AddDeviceLists(const Snapshot& snapshot, DeviceLists& lists) const override;
  absl::StatusOr<AllocationRequest> ReadRequest(const Snapshot& snapshot,
                                                const PodRecord& record) const override;

 private:
  UnplaceableRequests& unplaceable_;
};

}  // namespace accelslice
