// Finds and probes the cards. Each scan reads every KFD node's properties, and describes the cards
// anew only if those have changed.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/hip/cards.h"
#include "backends/hip/kfd_processes.h"
#include "backends/hip/kfd_topology.h"
#include "backends/hip/names.h"
#include "backends/hip/probe.h"
#include "hal/card_probes.h"
#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/pci.h"

namespace accelslice::hip {

class HipDriver final : public Driver {
 public:
  using Clock = std::chrono::steady_clock;

  // An empty `compute_partition` leaves every card in the mode that it has. Every device gets the
  // attributes in `slicing`, which carry the configuration to the planner.
  HipDriver(const HostRoot& root, std::string compute_partition, Attributes slicing,
            std::function<Clock::time_point()> clock = Clock::now);

  void Configure(const std::set<DeviceId>& held) override;
  absl::StatusOr<ScanResult> Scan() override;
  // CU masks and vDCU files leave the host as it is, so no slice has a partition and these fail.
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;

 private:
  struct Findings {
    Probe probe;
    std::vector<Problem> problems;
  };

  // The last time that an idle card was asked, and showed nothing amiss.
  struct Visit {
    Clock::time_point time;
    Probe probe;
  };

  static Findings Examine(const HostRoot& root, const PciAddress& card,
                          const std::optional<Probe>& earlier);
  // Leaves out a card that hangs.
  std::map<PciAddress, Findings> ExamineCards();
  absl::Status FindCards(std::vector<Problem>& problems);
  void RememberFault(const PciAddress& card, Probe& probe);
  void AddDevices(const Card& card, Findings findings, ScanResult& scan);
  void ReportUnservedCards(std::vector<Problem>& problems);

  HostRoot root_;
  std::string compute_partition_;
  Attributes slicing_;
  std::function<Clock::time_point()> clock_;
  PciBus bus_;
  CardProbes<std::optional<Probe>, Findings> probes_;
  KfdProcesses processes_;
  Serials serials_{kBackendName};
  // The cards, the topology that they were described from, and what was wrong then.
  std::vector<Card> cards_;
  KfdTopology topology_;
  std::vector<Problem> card_problems_;
  std::map<PciAddress, Visit> idle_;
  std::map<PciAddress, Health> faults_;  // What the RAS files last showed.
  std::set<PciAddress> hanging_;         // At the last scan.
  std::vector<Problem> refusals_;        // From the last Configure.
};

}  // namespace accelslice::hip
