// Intel GPUs under the i915 and xe drivers, reached through sysfs and DRM queries.
#pragma once

#include "hal/backend.h"

namespace accelslice::intel {

Backend MakeBackend();

}  // namespace accelslice::intel
