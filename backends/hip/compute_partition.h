// Changes the compute partition mode of an MI300-class card.
#pragma once

#include <chrono>
#include <string>

#include "absl/status/status.h"
#include "hal/host_root.h"
#include "hal/pci.h"

namespace accelslice::hip {

// Whether the card has modes at all, and is not known to be in `mode`.
bool NeedsPartitioning(const HostRoot& root, const PciAddress& card, const std::string& mode);

// Returns once KFD lists the new partitions, or with the reason why it does not.
absl::Status Partition(const HostRoot& root, const PciAddress& card, const std::string& mode,
                       std::chrono::steady_clock::time_point deadline);

}  // namespace accelslice::hip
