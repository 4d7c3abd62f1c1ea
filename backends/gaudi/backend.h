// Intel Gaudi cards under the habanalabs driver, read through sysfs and libhlml.
#pragma once

#include "hal/backend.h"

namespace accelslice::gaudi {

Backend MakeBackend();

}  // namespace accelslice::gaudi
