// What each process uses of a card.
#pragma once

#include <map>
#include <optional>

#include "backends/nvidia/nvml.h"
#include "hal/device.h"

namespace accelslice::nvidia {

// The driver numbers processes as the caller's PID namespace does, and leaves out those that are
// not in it. So only a caller in the host's namespace can take a card without any for idle.
bool SeesHostProcesses(const HostRoot& root);

// Those with a CUDA context. No value if NVML does not list them.
std::optional<std::map<int, Consumption>> MeasureProcesses(const Nvml& nvml, Handle card);

}  // namespace accelslice::nvidia
