// Chooses the pods that must end for another to fit. Pure.
#pragma once

#include <map>
#include <set>
#include <string>

#include "daemon/ledger/placement.h"

namespace accelslice {

// The node once these owners have ended.
Snapshot WithoutOwners(const Snapshot& snapshot, const std::set<std::string>& uids);

// The cheapest of the `candidates`, which are UIDs with their priorities, whose end lets `request`
// be placed; empty if none do. They all lie on one device, or on the whole devices that the request
// names. Cheapest means the lowest top priority, then the fewest pods, then the least memory.
std::set<std::string> ChooseVictims(const Snapshot& snapshot, const AllocationRequest& request,
                                    const Turn& turn, const std::map<std::string, int>& candidates);

}  // namespace accelslice
