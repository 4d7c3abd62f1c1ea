// Finds, probes and splits the cards. No DRM node stays open between scans, since an open node
// keeps an administrator from changing a card's mode or unloading its driver.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "backends/intel/card.h"
#include "backends/intel/consumption.h"
#include "backends/intel/drm_query.h"
#include "hal/card_probes.h"
#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/pci.h"

namespace accelslice::intel {

class IntelDriver final : public Driver {
 public:
  IntelDriver(const HostRoot& root, NodeOpener open,
              std::function<Instant()> clock = std::chrono::steady_clock::now);

  absl::StatusOr<ScanResult> Scan() override;
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;

 private:
  struct EnergySample {
    Instant time;
    int64_t microjoules = 0;
  };

  // What scans have learnt of a card since its driver was bound to it.
  struct History {
    // Takes note of `findings`, and adds to them what is known only from earlier scans.
    void Merge(const Visit& visit, Findings& findings, Instant now);
    void KeepSize(Device& device);
    std::optional<double> Watts(EnergySample sample);

    ino_t binding = 0;
    bool asleep = false;
    bool wedged = false;
    std::optional<Mebibytes> queried_memory;
    std::optional<Device> sized;  // As it was when it last had a size.
    // When it was last touched, unless its use has changed since.
    std::optional<Instant> left_alone_since;
    Readings readings;
    std::optional<EnergySample> energy;
    std::optional<std::map<int, Consumption>> consumption;
  };

  // Keeps a History for each card on the bus, and for no other.
  void ListCards();
  Visit PlanVisit(const PciAddress& card, const History& history) const;
  // Stands in for the findings on a card that hangs.
  absl::StatusOr<Findings> Silence(const PciAddress& card) const;
  void MeasureConsumption(std::vector<Device>& devices);

  HostRoot root_;
  std::function<Instant()> clock_;
  PciBus bus_;
  CardProbes<Visit, absl::StatusOr<Findings>> probes_;
  ConsumptionMeter meter_;
  std::map<PciAddress, History> cards_;
};

}  // namespace accelslice::intel
