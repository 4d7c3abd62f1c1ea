// Makes the daemon forget a device that is gone for good.
#pragma once

#include <string>
#include <vector>

#include "daemon/inventory/inventory.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

// Dismisses the missing devices that an id or a PCI address names, lifts the cordons that the
// ledger has recorded for them, and returns them. Fails if there is none.
absl::StatusOr<std::vector<DeviceId>> DismissDevices(const std::string& name, Ledger& ledger,
                                                     Inventory& inventory);

}  // namespace accelslice
