#include "daemon/inventory/device_history.h"

#include <algorithm>

namespace accelslice {

void DeviceHistory::RecordScan(std::vector<Device> found, TimePoint now, Duration recovery_time) {
  std::map<DeviceId, TimePoint> healthy_since;
  std::vector<Device> vanished;
  for (Device& before : devices_) {
    const auto device = std::ranges::find(found, before.id, &Device::id);
    if (device == found.end()) {
      if (HasSuccessor(before, found)) continue;
      vanished.push_back(before);
      vanished.back().health = Health::Unhealthy("the device has vanished");
      vanished.back().readings = {};
    } else if (device->health.healthy() && !before.health.healthy()) {
      const auto [since, first] = healthy_since_.try_emplace(before.id, now);
      if (now - since->second >= recovery_time) continue;
      healthy_since.insert(*since);
      device->health = before.health;
      if (first) device->health.reason.insert(0, "recovering from: ");
    }
  }
  std::vector<Device> absent = absent_;
  std::erase_if(absent, [&](const Device& before) {
    return std::ranges::count(found, before.id, &Device::id) > 0 || HasSuccessor(before, found);
  });
  absent_ = std::move(absent);
  healthy_since_ = std::move(healthy_since);
  vanished_.clear();
  for (const Device& device : vanished) vanished_.insert(device.id);
  devices_ = std::move(found);
  std::ranges::move(vanished, std::back_inserter(devices_));
  std::ranges::stable_sort(devices_, {}, &Device::pci_address);
}

void DeviceHistory::RecordFailure(const absl::Status& cause) {
  healthy_since_.clear();
  for (Device& device : devices_) {
    device.health = Health::Unknown(std::string(cause.message()));
    device.readings = {};
  }
}

void DeviceHistory::RecordDriverOff() {
  std::ranges::move(devices_, std::back_inserter(absent_));
  *this = DeviceHistory(std::move(absent_));
}

void DeviceHistory::Dismiss(const DeviceId& id) {
  const auto is_it = [&](const Device& device) { return device.id == id; };
  std::erase_if(absent_, is_it);
  if (vanished_.erase(id) > 0) std::erase_if(devices_, is_it);
}

bool DeviceHistory::HasSuccessor(const Device& before, const std::vector<Device>& found) const {
  const auto is_new = [&](const Device& device) {
    return std::ranges::count(devices_, device.id, &Device::id) == 0 &&
           std::ranges::count(absent_, device.id, &Device::id) == 0;
  };
  return std::ranges::any_of(found, [&](const Device& other) {
    return other.pci_address == before.pci_address &&
           (other.cores != before.cores || is_new(other));
  });
}

}  // namespace accelslice
