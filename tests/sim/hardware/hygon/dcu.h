// Hygon DCUs under the hycu driver. Their RAS and hwmon files are assumed to be amdgpu's.
#pragma once

#include <memory>

#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

// A K100_AI, which has no fabric.
std::unique_ptr<Model> MakeK100();

}  // namespace accelslice::sim
