// Turns one backend's scans into a steady picture. A device is unhealthy at once, but recovers
// only after it has stayed well for a while, and one that vanishes stays listed as unhealthy. Pure
// but for its memory; not thread-safe.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "hal/device.h"

namespace accelslice {

class DeviceHistory {
 public:
  // Takes the devices that a scan found at `now`.
  void RecordScan(std::vector<Device> found, TimePoint now, Duration recovery_time);
  // Takes a scan that failed, which makes every device's health unknown.
  void RecordFailure(const absl::Status& cause);

  // In PCI address order.
  const std::vector<Device>& devices() const { return devices_; }
  const std::set<DeviceId>& vanished() const { return vanished_; }

 private:
  std::vector<Device> devices_;
  std::set<DeviceId> vanished_;
  std::map<DeviceId, TimePoint> healthy_since_;  // For those that are recovering.
};

}  // namespace accelslice
