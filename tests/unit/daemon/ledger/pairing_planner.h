// A planner of whole devices that work alone, or in the pairs of one card.
#pragma once

#include <set>

#include "hal/planner.h"

namespace accelslice {

class PairingPlanner : public Planner {
 public:
  absl::Status CheckGroup(std::span<const Device* const> devices) const override {
    std::set<PciAddress> cards;
    for (const Device* device : devices) cards.insert(device->pci_address);
    if (devices.size() == 1 || devices.size() == 2 * cards.size()) return absl::OkStatus();
    return absl::FailedPreconditionError("ask for whole cards");
  }

  absl::StatusOr<Slice> Plan(const Request&, const DeviceUsage&,
                             std::span<const DeviceUsage>) const override {
    return absl::UnimplementedError("whole only");
  }
  Capacity Remaining(const DeviceUsage&, std::span<const DeviceUsage>) const override { return {}; }
  int LinkCost(const Device&, const Device&) const override { return 1; }
  ContainerEdits WholeEdits(std::span<const Device* const>) const override { return {}; }
  absl::StatusOr<ContainerEdits> SliceEdits(const Device&, const Slice&) const override {
    return absl::UnimplementedError("whole only");
  }
};

}  // namespace accelslice
