// The front end for Volcano and HAMi, which pick devices themselves. The kubelet gets only tokens
// of each count resource; the choice is read from the annotations of the pod that those tokens lead
// to. Devices that the scheduler does not know are offered as under the stock scheduler.
// Thread-safe.
#pragma once

#include "daemon/cluster/api.h"
#include "daemon/cluster/books.h"
#include "daemon/kubelet/front_end.h"

namespace accelslice {

class BookingFrontEnd : public FrontEnd {
 public:
  BookingFrontEnd(Scheduler scheduler, Api& api, const FrontEnd& stock)
      : scheduler_(scheduler), api_(api), stock_(stock) {}

  void AddOffers(const Snapshot& snapshot, Offers& offers) const override;
  absl::StatusOr<Claim> ReadClaim(const Snapshot& snapshot, const PodRecord& record) const override;

 private:
  const Scheduler scheduler_;
  Api& api_;
  const FrontEnd& stock_;
};

}  // namespace accelslice
