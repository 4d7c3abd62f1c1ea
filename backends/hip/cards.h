// From KFD nodes to cards and their devices: all that stays the same until the topology changes.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "backends/hip/kfd_topology.h"
#include "hal/device.h"
#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/serials.h"

namespace accelslice::hip {

struct Card {
  PciAddress address;
  bool partitioned = false;
  // The whole card or its partitions, without health and readings.
  std::vector<Device> devices;
};

// The topology's cards of known makers, in address order. Adds to `serials` and `problems`.
std::vector<Card> DescribeCards(const HostRoot& root, const KfdTopology& topology, Serials& serials,
                                std::vector<Problem>& problems);

// Whether one of `ids` names the card or, if it has partitions, one of any mode. A card that a
// reboot has left whole runs nothing on partitions, and their pods wait for it to be divided again.
bool NamesCard(const std::set<DeviceId>& ids, const Card& card, const Serials& serials);

}  // namespace accelslice::hip
