// The kernel's runtime power management of a card, which can be read without waking it.
#pragma once

#include <chrono>

#include "hal/host_root.h"
#include "hal/pci.h"

namespace accelslice {

// Also while it powers down or up. To ask such a card anything would wake it, or wait for it.
bool IsAsleep(const HostRoot& root, const PciAddress& card);

// Whether a card that has been left alone for `idle` needs longer to fall asleep. Each touch
// restarts the kernel's wait for idleness, so one in every scan would keep the card awake.
bool IsFallingAsleep(const HostRoot& root, const PciAddress& card, std::chrono::nanoseconds idle);

}  // namespace accelslice
