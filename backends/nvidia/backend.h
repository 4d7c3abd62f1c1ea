// NVIDIA GPUs, read through NVML and sliced by the limiter or into MIG instances.
#pragma once

#include "hal/backend.h"

namespace accelslice::nvidia {

Backend MakeBackend();

}  // namespace accelslice::nvidia
