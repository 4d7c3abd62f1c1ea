// Simulated hardware: a host root that the real backends run on, and faults to inject into it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/files.h"
#include "hal/pci.h"
#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

// Says what Create() put where. It is written last, and never again.
inline constexpr char kManifest[] = "/.sim/manifest.json";

struct PlacedCard {
  std::unique_ptr<Model> model;
  Slot slot;
};

enum class Fault {
  kFail,    // The card reports uncorrectable errors.
  kHang,    // Asking for its health blocks.
  kRemove,  // It falls off the bus.
  kHeal,    // Undoes any of the others.
};

// The same cards, as a reboot or a technician may leave them.
enum class Arrangement {
  kUsual,
  kProbedInReverse,  // Each is in its slot, under another index and other device nodes.
  kSlotsSwapped,     // A model's first card is in the slot of its last, and so on.
};

// Writes the profile's node into `directory`, which must be missing or empty. Returns the cards'
// addresses in the order that their drivers found them, which is not PCI order.
absl::StatusOr<std::vector<PciAddress>> Create(const std::string& profile,
                                               const std::string& directory,
                                               Arrangement arrangement = Arrangement::kUsual);

// Safe while a daemon reads `directory`, and from several threads or processes at once.
absl::Status Inject(const std::string& directory, Fault fault, const PciAddress& address);

// The node's cards, including those that are off the bus.
absl::StatusOr<std::vector<PlacedCard>> ListCards(const HostRoot& root);

// Waits for the right to change the node, which lasts until the descriptor is closed.
absl::StatusOr<FileDescriptor> LockNode(const std::string& directory);

}  // namespace accelslice::sim
