// The vNPU calls of the stand-in for libdcmi.so. Each returns the library's code.
#pragma once

#include "tests/sim/hardware/ascend/chip.h"

namespace accelslice::sim::ascend {

int CreateVnpu(const Chip& chip, const CreateIn& in, CreateOut& out);
int DestroyVnpu(const Chip& chip, uint32_t id);
int QueryVnpus(const Chip& chip, uint32_t question, void* answer, uint32_t size);

}  // namespace accelslice::sim::ascend
