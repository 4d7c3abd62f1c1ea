// Finds and probes the cards. It never opens a compute node: that would shut the workload out, and
// can reset the card.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/gaudi/hlml.h"
#include "backends/gaudi/names.h"
#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/pci.h"
#include "hal/serials.h"

namespace accelslice::gaudi {

class GaudiDriver final : public Driver {
 public:
  using Clock = std::chrono::steady_clock;

  // A critical event counts against a card until its next hard reset, or for `quiet_time`.
  explicit GaudiDriver(const HostRoot& root, Settings settings = {},
                       Clock::duration quiet_time = std::chrono::minutes(5));

  absl::StatusOr<ScanResult> Scan() override;
  // No slice has a partition, so both of these fail.
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;

 private:
  struct CriticalEvent {
    Clock::time_point time;
    std::optional<int64_t> hard_resets;  // The card's count at that time.
  };

  // What is remembered of a card, since it cannot be asked while it resets.
  struct Card {
    PciFunction function;
    int number = 0;
    bool introduced = false;  // The library has been asked for its serial.
    std::string serial;
    std::optional<int64_t> module;
    Mebibytes memory;
    std::optional<CriticalEvent> event;
  };

  void FindCards(std::vector<Problem>& problems);
  // Succeeds without a session where the cards can be served from sysfs alone.
  absl::Status OpenSession(std::vector<Problem>& problems);
  bool SessionLacksACard() const;
  void TrackEvents(std::vector<Problem>& problems);
  std::optional<int64_t> HardResets(const Card& card) const;
  Device Probe(Card& card, std::vector<Problem>& problems);
  Readings Question(Card& card, std::vector<Problem>& problems);

  HostRoot root_;
  Settings settings_;
  Clock::duration quiet_time_;
  PciBus bus_;
  std::map<PciAddress, Card> cards_;
  Serials serials_{kBackendName};
  std::optional<SharedLibrary> library_;
  std::unique_ptr<Hlml> hlml_;
  // The library lists cards only as a session begins, so a change calls for a new session.
  bool session_stale_ = true;
};

}  // namespace accelslice::gaudi
