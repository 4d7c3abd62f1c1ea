// A slice is one SR-IOV function of a card split into equal ones, or else the whole card.
#pragma once

#include "hal/planner.h"

namespace accelslice::kunlun {

class KunlunPlanner final : public Planner {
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
  std::string KindOf(const Device& /*device*/) const override { return "kunlun-xpu"; }
};

}  // namespace accelslice::kunlun
