// The front end for the stock scheduler: devices for R, and tokens for R-memory-gib and
// R-core-percent. Pure.
#pragma once

#include "daemon/kubelet/front_end.h"

namespace accelslice {

class StockFrontEnd : public FrontEnd {
 public:
  void AddOffers(const Snapshot& snapshot, Offers& offers) const override;
  absl::StatusOr<Claim> ReadClaim(const PodRecord& record) const override;
};

}  // namespace accelslice
