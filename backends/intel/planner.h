// A slice is one of a card's equal SR-IOV functions where its driver has them. Elsewhere it is a
// share of one tile, or of all tiles evenly if no single tile holds it.
#pragma once

#include "hal/planner.h"

namespace accelslice::intel {

class IntelPlanner final : public Planner {
 public:
  absl::StatusOr<Slice> Plan(const Request& request, const DeviceUsage& usage,
                             std::span<const DeviceUsage> host) const override;
  Capacity Remaining(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
  int LinkCost(const Device& a, const Device& b) const override;
  ContainerEdits WholeEdits(std::span<const Device* const> devices) const override;
  absl::StatusOr<ContainerEdits> SliceEdits(const Device& device,
                                            const Slice& slice) const override;
  absl::StatusOr<ContainerEdits> CombinedEdits(std::span<const DeviceShare> shares) const override;
  std::string MeasuredPartition(const Slice& slice) const override;
  Offers OffersOf(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
  std::string KindOf(const Device& /*device*/) const override { return "intel-gpu"; }
};

}  // namespace accelslice::intel
