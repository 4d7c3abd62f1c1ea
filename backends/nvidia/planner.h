// A slice is a MIG instance on a card in MIG mode, and otherwise a memory cap with shared cores.
#pragma once

#include "hal/planner.h"

namespace accelslice::nvidia {

class NvidiaPlanner final : public Planner {
 public:
  absl::StatusOr<Slice> Plan(const Request& request, const DeviceUsage& usage,
                             std::span<const DeviceUsage> host) const override;
  Capacity Remaining(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
  int LinkCost(const Device& a, const Device& b) const override;
  ContainerEdits WholeEdits(std::span<const Device* const> devices) const override;
  absl::StatusOr<ContainerEdits> SliceEdits(const Device& device,
                                            const Slice& slice) const override;
  absl::StatusOr<ContainerEdits> CombinedEdits(std::span<const DeviceShare> shares) const override;
  Offers OffersOf(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
  std::string KindOf(const Device& /*device*/) const override { return "nvidia-gpu"; }
};

}  // namespace accelslice::nvidia
