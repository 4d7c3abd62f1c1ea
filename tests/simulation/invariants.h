// What must always hold on a Machine. It is judged from what containers were given and what the
// hardware holds, never from the ledger's own sums. Each check throws at the first breach.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/machine.h"

namespace accelslice::sim {

inline constexpr int kMaxCus = 512;

// What a running container has of one device.
struct Share {
  const Device* device = nullptr;
  bool whole = false;
  int64_t mebibytes = 0;
  std::bitset<kMaxCus> cus;
  std::set<std::string> functions;  // Nodes that the whole device does not have.
  std::string partition;
  FrontEnd front_end = FrontEnd::kDevicePlugin;
};

// A pod or a claim.
struct LiveOwner {
  AllocationRequest request;
  // Both are empty until it runs.
  std::map<std::string, ContainerEdits> specs;
  std::vector<Share> shares;
};

using LiveOwners = std::map<std::string, LiveOwner>;  // By UID.

// Gives the containers of an owner that has been prepared what their specs say.
void StartContainers(LiveOwner& owner, Machine& machine, Tally& tally);

// Nothing is granted twice, no device runs both pods and claims, and no running owner has lost its
// partition or its spec. A claim's spec may have become unusable.
void CheckRunningOwners(const LiveOwners& owners, const Machine& machine);
void CheckAdministratorsPartitions(Machine& machine);

// A device is offered only by the front end that it is given to, and not while the other holds it.
void CheckOffers(const LiveOwners& owners, Machine& machine);

// A pod that has room reserved can be placed, unless a device has left service or an administrator
// has taken the room.
void CheckReservationsHold(Machine& machine);
// Ends the faults and all the owners, after which nothing may be left, and no device moving.
void CheckNothingLeaks(Machine& machine);

}  // namespace accelslice::sim
