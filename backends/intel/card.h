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

struct Findings {
  Device device;
  std::optional<int64_t> microjoules;  // Used since the driver was loaded.
  std::vector<Problem> problems;
};

// Fails only as IdentifyCard does, but may hang.
absl::StatusOr<Findings> ExamineCard(const HostRoot& root, const NodeOpener& open,
                                     const PciAddress& address);

}  // namespace accelslice::intel
