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
};

struct LivePod {
  AllocationRequest request;
  // Both are empty until it runs.
  std::map<std::string, ContainerEdits> specs;
  std::vector<Share> shares;
};

using LivePods = std::map<std::string, LivePod>;  // By UID.

// Gives the containers of a pod that has been prepared what their specs say.
void StartContainers(LivePod& pod, Machine& machine, Tally& tally);

// Nothing is granted twice, and no running pod has lost its spec or its partition.
void CheckRunningPods(const LivePods& pods, const Machine& machine);
void CheckAdministratorsPartitions(Machine& machine);

// A pod that has room reserved can be placed, unless a device has left service or an administrator
// has taken the room.
void CheckReservationsHold(Machine& machine);
// Ends the faults and all the pods, after which nothing may be left.
void CheckNothingLeaks(Machine& machine);

}  // namespace accelslice::sim
