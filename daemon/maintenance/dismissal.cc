#include "daemon/maintenance/dismissal.h"

#include <algorithm>

#include "daemon/base/log.h"
#include "hal/status.h"

namespace accelslice {

absl::StatusOr<std::vector<DeviceId>> DismissDevices(const std::string& name, Ledger& ledger,
                                                     Inventory& inventory) {
  const std::shared_ptr<const Snapshot> snapshot = ledger.snapshot();
  ASSIGN_OR_RETURN(const std::vector<DeviceId> named, snapshot->Named(name));
  std::vector<DeviceId> dismissed;
  for (const Device* device : snapshot->KnownDevices()) {
    const DeviceId& id = device->id;
    if (std::ranges::count(named, id) == 0 || !snapshot->IsMissing(id)) continue;
    if (snapshot->records->cordons.contains(id))
      RETURN_IF_ERROR(ledger.Cordon(id.str(), std::nullopt).status());
    inventory.Dismiss(*device);
    Log(LogLevel::kInfo, id.str(), " is dismissed");
    dismissed.push_back(id);
  }
  if (!dismissed.empty()) return dismissed;
  return absl::InvalidArgumentError(
      absl::StrCat(Excerpt(name), " is not missing; only a missing device can be dismissed"));
}

}  // namespace accelslice
