// Kunlunxin XPUs, read through the vendor's libxpuml and sliced into SR-IOV functions.
#pragma once

#include "hal/backend.h"

namespace accelslice::kunlun {

Backend MakeBackend();

}  // namespace accelslice::kunlun
