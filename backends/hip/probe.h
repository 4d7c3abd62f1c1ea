// A card's health and readings, from amdgpu's files in its PCI directory.
#pragma once

#include <optional>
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
  // A card that has powered down is asked nothing, since that would wake it.
  bool asleep = false;
  // Empty unless `health` is the verdict of the RAS files.
  std::optional<bool> has_error_counters;
};

// Every file is optional. One that is garbled is added to `problems`. Given an `earlier` probe, the
// card is left alone, and that stands in for its answers.
Probe ProbeCard(const HostRoot& root, const PciAddress& card, std::optional<Probe> earlier,
                std::vector<Problem>& problems);

}  // namespace accelslice::hip
