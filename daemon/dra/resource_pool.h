// The node's devices as the scheduler sees them under DRA. Whatever it can allocate from the pool,
// the ledger can place. Pure.
#pragma once

#include <string>
#include <vector>

#include "daemon/dra/claim_allocation.h"
#include "daemon/dra/pool_entries.h"
#include "daemon/kube/resource_objects.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// The content of the pool's slices, in the order in which the scheduler should try them. It has
// the devices that take new claims, and does not change as claims come and go.
std::vector<SliceContent> MakeResourcePool(const Snapshot& snapshot, DraFeatures features);

// Every name that the device can have in the pool, whether or not it takes new claims now.
std::vector<std::string> PoolNamesOf(const Snapshot& snapshot, const DeviceId& id);

}  // namespace accelslice
