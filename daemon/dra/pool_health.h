// What the kubelet is told of the devices' health. It only informs: the scheduler follows the pool.
// Pure.
#pragma once

#include <map>
#include <string>

#include "daemon/ledger/snapshot.h"

namespace accelslice {

// By name in the pool: all that is given to DRA, and all that a claim holds.
std::map<std::string, Health> PoolHealth(const Snapshot& snapshot);

}  // namespace accelslice
