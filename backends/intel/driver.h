// Finds, probes and splits the cards. No DRM node stays open between scans, since an open node
// keeps an administrator from changing a card's mode or unloading its driver.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>

#include "backends/intel/card.h"
#include "backends/intel/drm_query.h"
#include "hal/card_probes.h"
#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/pci.h"

namespace accelslice::intel {

class IntelDriver final : public Driver {
 public:
  IntelDriver(const HostRoot& root, NodeOpener open);

  absl::StatusOr<ScanResult> Scan() override;
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;

 private:
  struct EnergySample {
    std::chrono::steady_clock::time_point time;
    int64_t microjoules = 0;
  };

  // Stands in for the findings on a card that hangs.
  absl::StatusOr<Findings> Silence(const PciAddress& card) const;
  void KeepSize(Device& device);
  std::optional<double> Watts(const PciAddress& card, int64_t microjoules);

  HostRoot root_;
  PciBus bus_;
  CardProbes<absl::StatusOr<Findings>> probes_;
  std::map<PciAddress, Device> sized_;  // Each card as it was when it last gave its size.
  std::map<PciAddress, EnergySample> energy_;
};

}  // namespace accelslice::intel
