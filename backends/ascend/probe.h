// A chip's health and readings.
#pragma once

#include <string>
#include <vector>

#include "backends/ascend/chips.h"

namespace accelslice::ascend {

// Lets CheckHealth see faults that came and went between two calls. Call it once in a process.
absl::Status WatchFaults(const Dcmi& dcmi);

// A minor alarm leaves the chip healthy and is added to `problems`.
Health CheckHealth(const HostRoot& root, const Dcmi& dcmi, const Chip& chip,
                   std::vector<Problem>& problems);

Readings ReadSensors(const Dcmi& dcmi, const Chip& chip);

}  // namespace accelslice::ascend
