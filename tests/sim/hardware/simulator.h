// Simulated hardware: a host root that the real backends run on, and faults to inject into it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/pci.h"

namespace accelslice::sim {

enum class Fault {
  kFail,    // The card reports uncorrectable errors.
  kHang,    // Asking for its health blocks.
  kRemove,  // It falls off the bus.
  kHeal,    // Undoes any of the others.
};

// Writes the profile's node into `directory`, which must be missing or empty. Returns the cards'
// addresses in the order that their drivers found them, which is not PCI order.
absl::StatusOr<std::vector<PciAddress>> Create(const std::string& profile,
                                               const std::string& directory);

// Safe while a daemon reads `directory`, and from several threads or processes at once.
absl::Status Inject(const std::string& directory, Fault fault, const PciAddress& address);

}  // namespace accelslice::sim
