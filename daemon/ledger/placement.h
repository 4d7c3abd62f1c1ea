// Decides who gets what: best fit over the backends' Planners. Pure.
#pragma once

#include "absl/status/statusor.h"
#include "daemon/ledger/grant.h"
#include "daemon/ledger/refusal.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// Places all of a request or none of it. Every error is a Refusal.
//
// An owner that already has a grant keeps its slices. The kubelet allocates a pod again, under new
// ids and names, when a static pod returns or its checkpoint was lost.
//
// One that has room reserved is placed anew, on the same devices where they can still take it. A
// device that drains for one of the `overtaken` owners takes slices until it is empty.
absl::StatusOr<Grant> Place(const Snapshot& snapshot, const AllocationRequest& request,
                            const std::set<std::string>& overtaken = {});

}  // namespace accelslice
