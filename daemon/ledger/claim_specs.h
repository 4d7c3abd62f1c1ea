// Nothing asks us before a claim's container restarts, so its specs alone must keep it off a device
// that has gone, whose nodes may be another card's by now. Pure.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "daemon/cdi/specs.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// kNotFound if one of the grant's devices has vanished or has not been found, and kUnavailable if
// one of its partitions is missing.
absl::Status CheckHardwareIsThere(const Snapshot& snapshot, const Grant& grant);

// Specs under the claim's names with which no container can be created. Unlike no specs at all,
// they still carry its grant, and leave the files of its running containers alone.
std::vector<Spec> MakeUnusableSpecs(const Grant& claim, absl::string_view reason);

}  // namespace accelslice
