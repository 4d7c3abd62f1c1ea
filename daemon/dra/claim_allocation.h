// The way back from the scheduler's choice in the pool to a request of the ledger. Pure.
#pragma once

#include "absl/status/statusor.h"
#include "daemon/kube/resource_objects.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// One ContainerRequest for each of the claim's results, in their order and without CDI names. A
// name that no device has now is Refusal::kNoSuchDevice. A claim that would not get what its author
// must have meant is kInvalidArgument, with what to write instead.
absl::StatusOr<AllocationRequest> ReadAllocation(const Snapshot& snapshot,
                                                 const ClaimObject& claim);

}  // namespace accelslice
