// Decides who gets what: best fit over the backends' Planners. Pure.
#pragma once

#include "absl/status/statusor.h"
#include "daemon/ledger/grant.h"
#include "daemon/ledger/refusal.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// Where a request stands among those that wait.
struct Turn {
  // The pods behind it. A device that drains for one of them takes its slices until it is empty.
  std::set<std::string> overtaken;
  // The devices on which room is being made for those of a higher priority.
  std::set<DeviceId> nominated;
};

// Places all of a request or none of it. Every error is a Refusal.
//
// A pod that already has a grant keeps its slices. The kubelet allocates a pod again, under new ids
// and names, when a static pod returns or its checkpoint was lost. One that has room reserved is
// placed anew, on the same devices where they can still take it.
//
// A claim's devices are the scheduler's choice, which it may have made just before one of them left
// the pool. So a claim gets any device that no pod holds. It cannot change what it holds.
absl::StatusOr<Grant> Place(const Snapshot& snapshot, const AllocationRequest& request,
                            const Turn& turn = {});

}  // namespace accelslice
