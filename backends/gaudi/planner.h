// The driver admits one process to a card, so a slice of any size takes all of it. What is divided
// is the node, into aligned groups of modules.
#pragma once

#include "hal/planner.h"

namespace accelslice::gaudi {

class GaudiPlanner final : public Planner {
 public:
  absl::StatusOr<Slice> Plan(const Request& request, const DeviceUsage& usage,
                             std::span<const DeviceUsage> host) const override;
  Capacity Remaining(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
  int LinkCost(const Device& a, const Device& b) const override;
  bool AreLinked(const Device& a, const Device& b) const override;
  ContainerEdits WholeEdits(std::span<const Device* const> devices) const override;
  absl::StatusOr<ContainerEdits> SliceEdits(const Device& device,
                                            const Slice& slice) const override;
  absl::StatusOr<ContainerEdits> CombinedEdits(std::span<const DeviceShare> shares) const override;
  std::string MeasuredPartition(const Slice& slice) const override;
  Offers OffersOf(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
};

}  // namespace accelslice::gaudi
