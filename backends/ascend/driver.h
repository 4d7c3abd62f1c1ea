// Finds and probes the chips. They are described anew only when the hardware has changed.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/ascend/chips.h"
#include "backends/ascend/dcmi.h"
#include "backends/ascend/installation.h"
#include "hal/driver.h"

namespace accelslice::ascend {

class AscendDriver final : public Driver {
 public:
  struct Options {
    std::string library_path;    // Empty to find the driver.
    bool whole_modules = false;  // Whether several 910C dies must make whole modules.
  };

  AscendDriver(const HostRoot& root, Options options)
      : root_(root), options_(std::move(options)), bus_(root) {}

  absl::StatusOr<ScanResult> Scan() override;
  // Once the driver has refused a vNPU outright, the chip is reported as unsliceable.
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;

 private:
  // Without virtual functions, which a 910B's vNPUs are.
  std::vector<PciAddress> ListNpus();
  // Loads the library if need be, and brings `chips_` and `version_` up to date.
  absl::Status Refresh(const std::vector<PciAddress>& npus);
  absl::StatusOr<const Chip*> Find(const DeviceId& id);
  Device Examine(const Chip& chip, const Installation& installation,
                 std::vector<Problem>& problems) const;
  void ExamineVnpus(const Chip& chip, Device& device) const;
  void NoteUnservedCards(std::span<const PciAddress> npus, ScanResult& scan) const;

  HostRoot root_;
  Options options_;
  PciBus bus_;
  std::unique_ptr<Dcmi> dcmi_;
  std::vector<Problem> library_problems_;
  std::string version_;
  // The driver has been reloaded or replaced since the library started.
  bool library_outdated_ = false;
  // The chips, what was on the bus when they were described, and what was wrong then.
  std::vector<Chip> chips_;
  std::vector<PciAddress> npus_;
  std::vector<Problem> chip_problems_;
  std::map<DeviceId, std::string> refusals_;
};

}  // namespace accelslice::ascend
