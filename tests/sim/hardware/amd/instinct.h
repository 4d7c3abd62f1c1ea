// AMD Instinct cards, as the amdgpu driver of Linux 6.12 shows them. The MI300X has the names that
// later drivers give to its error counters.
#pragma once

#include <memory>

#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

// The cards of each socket form an XGMI hive.
std::unique_ptr<Model> MakeMi210();
// All in one hive.
std::unique_ptr<Model> MakeMi300x();

}  // namespace accelslice::sim
