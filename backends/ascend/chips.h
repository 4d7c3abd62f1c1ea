// What does not change about the chips while their driver runs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/ascend/dcmi.h"
#include "backends/ascend/models.h"
#include "hal/device.h"
#include "hal/driver.h"

namespace accelslice::ascend {

// A chip has three numberings, which need not agree: calls take its address, fault events carry its
// logic id, and device nodes are named for its physical id, except on a 950.
struct Chip {
  ChipAddress address;
  int logic_id = 0;
  uint32_t physical_id = 0;
  bool shares_card = false;
  Family family = {};
  // It was still starting or was busy, so it must be described again.
  bool provisional = false;
  Device device;  // Without health, readings, partitions or what all chips share.
};

// A chip that cannot be described is left out and named in `problems`.
std::vector<Chip> DescribeChips(const HostRoot& root, const Dcmi& dcmi, std::span<const int> cards,
                                std::vector<Problem>& problems);

// Whether the driver now has other hardware or another node under the chip's numbers.
bool HasMoved(const Dcmi& dcmi, const Chip& chip);

}  // namespace accelslice::ascend
