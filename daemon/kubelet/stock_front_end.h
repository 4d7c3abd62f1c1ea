// The front end for the stock scheduler: devices for R, and tokens for R-memory-gib and
// R-core-percent. Thread-safe.
#pragma once

#include "daemon/kubelet/dead_ends.h"
#include "daemon/kubelet/front_end.h"

namespace accelslice {

class StockFrontEnd : public FrontEnd {
 public:
  explicit StockFrontEnd(DeadEnds& dead_ends) : dead_ends_(dead_ends) {}

  void AddOffers(const Snapshot& snapshot, Offers& offers) const override;
  absl::StatusOr<Claim> ReadClaim(const Snapshot& snapshot, const PodRecord& record) const override;

 private:
  DeadEnds& dead_ends_;
};

}  // namespace accelslice
