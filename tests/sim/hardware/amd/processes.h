// Processes on a simulated AMD GPU or Hygon DCU, as KFD lists them. No real process need have the
// id.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "hal/mebibytes.h"
#include "hal/pci.h"

namespace accelslice::sim {

// Makes the process hold `memory` and `percent` of the CUs, in place of what it had on that card.
absl::Status Occupy(const std::string& directory, const PciAddress& address, int pid,
                    Mebibytes memory, int percent = 0);
// Takes the process off the card, which gets its memory back.
absl::Status Vacate(const std::string& directory, const PciAddress& address, int pid);

}  // namespace accelslice::sim
