// Finds and probes the chips. They are described anew only when the list of cards changes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/ascend/chips.h"
#include "backends/ascend/dcmi.h"
#include "hal/driver.h"

namespace accelslice::ascend {

class AscendDriver final : public Driver {
 public:
  explicit AscendDriver(const HostRoot& root) : root_(root), bus_(root) {}

  absl::StatusOr<ScanResult> Scan() override;
  // Once the driver has refused a vNPU outright, the chip is reported as unsliceable.
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;

 private:
  // Loads the library if need be, and brings `chips_` up to date.
  absl::Status Refresh();
  absl::StatusOr<const Chip*> Find(const DeviceId& id);
  Device Examine(const Chip& chip, std::vector<Problem>& problems) const;
  std::vector<Problem> UnservedCards(std::span<const PciAddress> npus) const;

  HostRoot root_;
  PciBus bus_;
  std::unique_ptr<Dcmi> dcmi_;
  std::vector<Problem> library_problems_;
  // The chips, the cards that they were described from, and what was wrong then.
  std::vector<Chip> chips_;
  std::vector<int> cards_;
  std::vector<Problem> chip_problems_;
  std::map<DeviceId, std::string> refusals_;
};

}  // namespace accelslice::ascend
