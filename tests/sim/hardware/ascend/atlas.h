// Huawei's Ascend chips, one to a slot, and a stand-in for libdcmi.so.
#pragma once

#include <memory>

#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

// HCCS joins every pair.
std::unique_ptr<Model> Make910B3();
// Atlas 300I Pro, on PCIe alone.
std::unique_ptr<Model> Make310P();
// Every four make one Atlas 300I.
std::unique_ptr<Model> Make310();
// On PCIe, and joined in fours by UnifiedBus.
std::unique_ptr<Model> Make950();

}  // namespace accelslice::sim
