// What a container gets for what it holds: the vendor's edits, with its guards and our own
// variables added to `env`. Pure.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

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

// One for each of the request's SpecNames, in that order. The grant's partitions must exist. Where
// only the combined spec cannot be made, that one has a refusal.
absl::StatusOr<std::vector<Spec>> MakeSpecs(const Snapshot& snapshot, const Grant& grant);

// Why one container cannot name these requests of a claim, if it cannot. An empty name stands for
// the whole claim. The grant's partitions must exist.
absl::Status CheckUsableTogether(const Snapshot& snapshot, const Grant& grant,
                                 const std::set<std::string>& requests);

// `container` refers to an element of the grant's, which has CDI names and a slice that needs the
// limiter.
CountersId CountersOf(const Grant& grant, const ContainerRequest& container);

}  // namespace accelslice
