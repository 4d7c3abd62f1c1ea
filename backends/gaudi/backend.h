// Intel Gaudi cards under the habanalabs driver, read through sysfs and, if it is there, libhlml.
#pragma once

#include "hal/backend.h"

namespace accelslice::gaudi {

Backend MakeBackend();

}  // namespace accelslice::gaudi
