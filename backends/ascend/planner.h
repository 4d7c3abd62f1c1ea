// A slice is a vNPU of the smallest template that covers the request, or the whole chip if none
// does.
#pragma once

#include "hal/planner.h"

namespace accelslice::ascend {

class AscendPlanner final : public Planner {
 public:
  absl::StatusOr<Slice> Plan(const Request& request, const DeviceUsage& usage,
                             std::span<const DeviceUsage> host) const override;
  Capacity Remaining(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
  int LinkCost(const Device& a, const Device& b) const override;
  absl::Status CheckGroup(std::span<const Device* const> devices) const override;
  ContainerEdits WholeEdits(std::span<const Device* const> devices) const override;
  absl::StatusOr<ContainerEdits> SliceEdits(const Device& device,
                                            const Slice& slice) const override;
  absl::StatusOr<ContainerEdits> CombinedEdits(std::span<const DeviceShare> shares) const override;
  std::vector<Shape> Shapes(const Device& device) const override;
  Offers OffersOf(const DeviceUsage& usage, std::span<const DeviceUsage> host) const override;
  std::string KindOf(const Device& /*device*/) const override { return "ascend-npu"; }
};

}  // namespace accelslice::ascend
