// Huawei Ascend NPUs, through the driver's management library, libdcmi.so.
#pragma once

#include "hal/backend.h"

namespace accelslice::ascend {

Backend MakeBackend();

}  // namespace accelslice::ascend
