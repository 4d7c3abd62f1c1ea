// Whether a pod's containers can use their claims as they name them. The runtime lets a later spec
// replace the variables and mounts of an earlier one, so only a claim's combined spec can give a
// container several slices of one vendor. Pure.
#pragma once

#include "absl/status/status.h"
#include "daemon/kube/api.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// Looks at the containers that use `grant`, and at those of their other claims that are prepared.
// An error says what to write instead.
absl::Status CheckContainers(const Snapshot& snapshot, const Grant& grant, const PodObject& pod);

}  // namespace accelslice
