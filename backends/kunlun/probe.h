// What can change on a card: its split, its nodes, its health and its readings.
#pragma once

#include <vector>

#include "backends/kunlun/models.h"
#include "backends/kunlun/xpuml.h"
#include "hal/device.h"

namespace accelslice::kunlun {

// How many functions the card is split into; zero if it is whole.
absl::StatusOr<int> ReadFunctionCount(const HostRoot& root, const PciAddress& card);

// The card's virtual functions that are on the bus, in the order of their indices.
std::vector<PciAddress> VirtualFunctions(const HostRoot& root, const PciAddress& card);

// The function's /dev/xpuN. kNotFound if the library does not list it or the node is missing.
absl::StatusOr<std::string> FindNode(const HostRoot& root, const Xpuml& xpuml, const Chip& chip,
                                     const PciAddress& function);

// Fills in the nodes, partitions, health, readings and consumption of `device`.
void ProbeCard(const HostRoot& root, const Xpuml& xpuml, const Chip& chip, Device& device);

}  // namespace accelslice::kunlun
