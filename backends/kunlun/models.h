// The cards that are known, and the ways in which each can be split.
#pragma once

#include <span>
#include <vector>

#include "hal/device.h"
#include "hal/pci.h"

namespace accelslice::kunlun {

// A card's functions are all equal.
struct Split {
  int functions = 0;
  int clusters_each = 0;
};

struct Chip {
  const char* name = "";
  int clusters = 0;
  std::span<const Split> splits;  // The smallest functions first.
  // On older chips the N of /dev/xpuN is allocated apart from the minor number.
  bool minor_names_node = false;
  double power_units_per_watt = 1000;
};

struct Model {
  const char* name = "XPU";
  const Chip* chip = nullptr;
  bool splits = false;
  bool winged = false;  // Eight of them are wired as two wings of four.
};

// The functions on the bus that are XPUs, virtual ones included, in address order.
std::vector<PciFunction> XpuFunctions(PciBus& bus);

// A card that is not known gets a model that does not split.
Model FindModel(const HostRoot& root, const PciFunction& function);

// The chip that the device's attributes name.
const Chip& ChipOf(const Device& device);

}  // namespace accelslice::kunlun
