// What a container gets for what it holds: the vendor's edits, and our own variables. Pure.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "daemon/ledger/snapshot.h"
#include "hal/container_edits.h"

namespace accelslice {

inline constexpr const char* kDevicesVariable = "ACCELSLICE_DEVICES";

// `ids` is not empty, and names devices of one resource.
absl::StatusOr<ContainerEdits> WholeDeviceEdits(const Snapshot& snapshot,
                                                std::span<const DeviceId> ids);

absl::StatusOr<ContainerEdits> SliceEdits(const Snapshot& snapshot, const Slice& slice);

}  // namespace accelslice
