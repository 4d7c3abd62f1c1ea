// Huawei Atlas cards with one Ascend chip each, and a stand-in for libdcmi.so.
#pragma once

#include <memory>

#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

// HCCS joins every pair.
std::unique_ptr<Model> Make910B3();
// Atlas 300I Pro, on PCIe alone.
std::unique_ptr<Model> Make310P();

}  // namespace accelslice::sim
