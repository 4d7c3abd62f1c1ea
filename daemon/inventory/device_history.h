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
  // `absent` are the devices that were known before. Each stays so until it or its successor is
  // found.
  explicit DeviceHistory(std::vector<Device> absent = {}) : absent_(std::move(absent)) {}

  // Takes the devices that a scan found at `now`.
  void RecordScan(std::vector<Device> found, TimePoint now, Duration recovery_time);
  // Takes a scan that failed, which makes every device's health unknown.
  void RecordFailure(const absl::Status& cause);
  // Makes all devices absent, since nothing will scan them for a while.
  void RecordDriverOff();
  // Forgets a device that has vanished or is absent.
  void Dismiss(const DeviceId& id);

  // In PCI address order.
  const std::vector<Device>& devices() const { return devices_; }
  const std::set<DeviceId>& vanished() const { return vanished_; }
  const std::vector<Device>& absent() const { return absent_; }

 private:
  // A new id or size at the same address is the card repartitioned or replaced, not a loss.
  bool HasSuccessor(const Device& before, const std::vector<Device>& found) const;

  std::vector<Device> devices_;
  std::set<DeviceId> vanished_;
  std::vector<Device> absent_;
  std::map<DeviceId, TimePoint> healthy_since_;  // For those that are recovering.
};

}  // namespace accelslice
