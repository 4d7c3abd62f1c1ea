// NVIDIA cards under the nvidia driver, with a stand-in for NVML.
#pragma once

#include <memory>

#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

// Linked by NVSwitches, with MIG off and the driver installed on the host.
std::unique_ptr<Model> MakeH100();
// In MIG mode, with the driver in the GPU operator's container and no nvidia-uvm nodes.
std::unique_ptr<Model> MakeA100Mig();

}  // namespace accelslice::sim
