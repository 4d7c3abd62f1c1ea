// What a container gets for what it holds: the vendor's edits, with its guards and our own
// variables added to `env`. Pure.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "daemon/cdi/specs.h"
#include "daemon/ledger/snapshot.h"
#include "hal/container_edits.h"

namespace accelslice {

// `ids` is not empty, and names devices of one resource.
absl::StatusOr<ContainerEdits> WholeDeviceEdits(const Snapshot& snapshot,
                                                std::span<const DeviceId> ids);

absl::StatusOr<ContainerEdits> SliceEdits(const Snapshot& snapshot, const Slice& slice);

// Whether nothing else keeps the slice within its memory.
inline bool NeedsLimiter(const Slice& slice) {
  return slice.memory_enforcement == Enforcement::kNone;
}

// `container` is one of the grant's, and has CDI names.
absl::StatusOr<Spec> MakeSpec(const Snapshot& snapshot, const Grant& grant,
                              const ContainerRequest& container);

}  // namespace accelslice
