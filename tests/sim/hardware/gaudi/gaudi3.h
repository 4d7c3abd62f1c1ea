// Intel Gaudi 3 modules on a baseboard, with the vendor's library and scale-out hook.
#pragma once

#include <memory>

#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

std::unique_ptr<Model> MakeGaudi3();

}  // namespace accelslice::sim
