// Intel GPUs. Their device nodes answer no ioctl, so they give their size through sysfs.
#pragma once

#include <memory>

#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

// Under Intel's out-of-tree i915, with 16 of its 31 SR-IOV functions. `fail` is a fatal PCIe error.
std::unique_ptr<Model> MakeFlex170();
// Under the same driver, with two tiles and without SR-IOV.
std::unique_ptr<Model> MakeMax1550();
// Under xe, with the SR-IOV controls of Linux 7.0. `fail` is survivability mode.
std::unique_ptr<Model> MakeArcProB60();
// These two are under upstream i915. Unlike the real one, the Arc has its size in sysfs.
std::unique_ptr<Model> MakeArcA770();
std::unique_ptr<Model> MakeIrisXe();

}  // namespace accelslice::sim
