// Kunlunxin cards under the kunlun driver, with a stand-in for libxpuml.
#pragma once

#include <memory>

#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

std::unique_ptr<Model> MakeP800();
std::unique_ptr<Model> MakeR300();

}  // namespace accelslice::sim
