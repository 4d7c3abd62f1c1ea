// AMD GPUs and Hygon DCUs, which share the kernel's KFD interface. No vendor library is loaded.
#pragma once

#include "hal/backend.h"

namespace accelslice::hip {

Backend MakeBackend();

}  // namespace accelslice::hip
