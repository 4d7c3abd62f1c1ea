// What a host keeps for its DCUs outside sysfs: Hygon's software, and an administrator's vDCUs.
#pragma once

#include "hal/driver.h"
#include "hal/host_root.h"

namespace accelslice::hip {

// Completes the result's DCUs, if it has any. Each vDCU file becomes a partition of its card, and
// one that cannot be read makes the health of the cards that it may be of unknown.
void AddDcuHostFacts(const HostRoot& root, ScanResult& scan);

}  // namespace accelslice::hip
