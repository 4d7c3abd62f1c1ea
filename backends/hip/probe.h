// A card's health and readings, from amdgpu's files in its PCI directory.
#pragma once

#include <string>
#include <vector>

#include "hal/device.h"
#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/pci.h"

namespace accelslice::hip {

struct Probe {
  Health health;
  Readings readings;
};

// Every file is optional. One that is garbled is added to `problems`.
Probe ProbeCard(const HostRoot& root, const PciAddress& card, std::vector<Problem>& problems);

}  // namespace accelslice::hip
