// Adds up the DRM clients of each card by process and by SR-IOV function. Utilization is the
// average since the call before, on the class of engines that was the busiest.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "backends/intel/drm_clients.h"
#include "backends/intel/open_nodes.h"
#include "hal/card_probes.h"
#include "hal/device.h"
#include "hal/host_root.h"

namespace accelslice::intel {

class ConsumptionMeter {
 public:
  explicit ConsumptionMeter(const HostRoot& root);

  // Fills in what the kernel reports. The cards must be awake, or this may wake them.
  void Measure(std::span<Device* const> cards, Instant now);

 private:
  // A card itself, or one of its virtual functions.
  struct Function {
    PciAddress address;
    std::vector<std::string> nodes;
    std::string measured_partition;  // Empty for the card itself.
  };
  // By function. One of which nothing is known has no value, or no entry.
  using Sample = std::map<PciAddress, std::optional<DrmClients>>;
  // The open files that describe a function's clients. No value if sysfs lists them.
  using Source = std::optional<std::set<OpenFile>>;

  static std::vector<Function> FunctionsOf(const Device& card);
  Sample TakeSample(std::span<Device* const> cards, Instant now);

  HostRoot root_;
  OpenNodeFinder finder_;
  // Apart from the cards' own probes, so that a slow answer here says nothing of a card's health.
  CardProbes<Source, std::optional<DrmClients>> readers_;
  Sample last_sample_;
  Instant last_time_;
};

}  // namespace accelslice::intel
