// From KFD nodes to cards and their devices: all that stays the same until the topology changes.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "backends/hip/kfd_topology.h"
#include "hal/device.h"
#include "hal/host_root.h"

namespace accelslice::hip {

struct Card {
  PciAddress address;
  bool partitioned = false;
  // The whole card or its partitions, without health and readings.
  std::vector<Device> devices;
};

// Every card that a serial has been seen on. A serial seen on two names neither, even after one of
// them is gone, so that the other keeps its id.
using SerialOwners = std::map<uint64_t, std::set<PciAddress>>;

// The topology's cards of known makers, in address order. Adds to `serials` and `problems`.
std::vector<Card> DescribeCards(const HostRoot& root, const KfdTopology& topology,
                                SerialOwners& serials, std::vector<std::string>& problems);

// Whether one of `ids` names the card or, if it has partitions, one of any mode. A card that a
// reboot has left whole runs nothing on partitions, and their pods wait for it to be divided again.
bool NamesCard(const std::set<DeviceId>& ids, const Card& card, const SerialOwners& serials);

}  // namespace accelslice::hip
