// A slice is a set of CUs that no other slice has, and a share of the memory. ROCm learns of it
// from a variable, and Hygon's runtime from a vDCU file.
#pragma once

#include "hal/planner.h"

namespace accelslice::hip {

class HipPlanner final : public Planner {
 public:
  absl::StatusOr<Slice> Plan(const Request& request, const DeviceUsage& usage,
                             std::span<const DeviceUsage> host) const override;
  Capacity Remaining(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
  int LinkCost(const Device& a, const Device& b) const override;
  PciAddress RuntimeAddress(const Device& device) const override;
  ContainerEdits WholeEdits(std::span<const Device* const> devices) const override;
  absl::StatusOr<ContainerEdits> SliceEdits(const Device& device,
                                            const Slice& slice) const override;
  absl::StatusOr<ContainerEdits> CombinedEdits(std::span<const DeviceShare> shares) const override;
  Offers OffersOf(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
  std::string KindOf(const Device& device) const override;
};

}  // namespace accelslice::hip
