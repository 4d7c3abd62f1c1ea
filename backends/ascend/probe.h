// A chip's health and readings.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "backends/ascend/chips.h"

namespace accelslice::ascend {

// Lets CheckHealth see faults that came and went between two calls. Call it once in a process.
absl::Status WatchFaults(const Dcmi& dcmi);

// A harmless alarm leaves the chip healthy and is added to `problems`.
Health CheckHealth(const Dcmi& dcmi, const Chip& chip, std::vector<Problem>& problems);

Readings ReadSensors(const Dcmi& dcmi, const Chip& chip);

// As Device::consumption_by_process holds them. Those that use a vNPU are not listed.
std::optional<std::map<int, Consumption>> ReadProcesses(const Dcmi& dcmi, const Chip& chip);

}  // namespace accelslice::ascend
