// AMD GPUs under the amdgpu driver, read through sysfs alone.
#pragma once

#include "hal/backend.h"

namespace accelslice::hip {

Backend MakeBackend();

}  // namespace accelslice::hip
