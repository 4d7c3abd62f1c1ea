// Chooses whole devices for one job. Pure.
#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "daemon/ledger/snapshot.h"
#include "hal/device.h"
#include "hal/planner.h"

namespace accelslice {

// Returns `size` of `available`, `required` among them, with as few integrated devices as can be.
// A group that passes Planner::CheckGroup comes first, then the one whose links cost least, and of
// equals, the one that leaves the other devices best linked to each other. `required` is part of
// `available`, and `size` lies between their sizes.
std::vector<const Device*> BestGroup(const Planner& planner,
                                     std::span<const Device* const> available,
                                     std::span<const Device* const> required, size_t size);

// kInvalidArgument, with the reason, if one container cannot use these whole devices together.
absl::Status CheckGroup(const Snapshot& snapshot, std::span<const DeviceId> ids);

}  // namespace accelslice
