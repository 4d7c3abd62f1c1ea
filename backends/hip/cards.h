// From KFD nodes to cards and their devices.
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

// What stays the same until the topology changes.
struct Card {
  PciAddress address;
  bool partitioned = false;
  bool counts_errors = false;
  // The whole card or its partitions, and the node of each.
  std::vector<Device> devices;
  std::vector<KfdNode> nodes;
};

// The topology's cards of known makers, in address order. Adds to `serials` and `problems`.
std::vector<Card> DescribeCards(const HostRoot& root, const KfdTopology& topology, Serials& serials,
                                std::vector<Problem>& problems);

// The card's devices, without health and readings. Their driver version and device nodes are read
// now, because a reload of the driver can change both and leave the topology as it was.
std::vector<Device> CurrentDevices(const HostRoot& root, const Card& card);

// Whether one of `ids` names the card or, if it has partitions, one of any mode. A card that a
// reboot has left whole runs nothing on partitions, and their pods wait for it to be divided again.
bool NamesCard(const std::set<DeviceId>& ids, const Card& card, const Serials& serials);

}  // namespace accelslice::hip
