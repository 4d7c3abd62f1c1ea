// Reads the whole devices in the kubelet's checkpoint, among them those that a vendor's plugin gave
// out under its own ids before we took its place. Pure.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "daemon/kubelet/checkpoint.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// Whether another plugin made this assignment, for a resource that is now ours.
bool IsInherited(const Snapshot& snapshot, const Assignment& assignment);

// The devices behind an assignment of whole ones. Ids that are not ours are traced through the
// device nodes that came with them, or else as a PCI address, a serial or an alias.
absl::StatusOr<std::vector<DeviceId>> DevicesOf(const Snapshot& snapshot,
                                                const Assignment& assignment);

Reservations ReservationsIn(const Checkpoint& checkpoint, const Snapshot& snapshot);

}  // namespace accelslice
