// Reads one card: what it is, how it is split, and how it fares.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/intel/drm_query.h"
#include "hal/device.h"
#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/pci.h"

namespace accelslice::intel {

// What is known without asking the card, so this cannot hang. Fails unless i915 or xe drives it.
absl::StatusOr<Device> IdentifyCard(const HostRoot& root, const PciAddress& address);

struct Visit {
  // Whether to leave the card's node and sensors alone, since touching either wakes it. A card
  // whose size nothing else gives is queried all the same.
  bool spare = false;
  std::optional<Mebibytes> queried_memory;  // From the Findings before.
};

struct Findings {
  Device device;
  bool wedged = false;
  std::optional<Mebibytes> queried_memory;  // As the card last gave it.
  std::optional<int64_t> microjoules;       // Used since the driver was loaded.
  std::vector<Problem> problems;
};

// Fails only as IdentifyCard does, but may hang.
absl::StatusOr<Findings> ExamineCard(const HostRoot& root, const NodeOpener& open,
                                     const PciAddress& address, const Visit& visit);

}  // namespace accelslice::intel
