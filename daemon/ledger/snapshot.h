// The node at one moment: its hardware, and who holds what. Immutable once shared.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "daemon/ledger/grant.h"
#include "hal/driver.h"
#include "hal/planner.h"

namespace accelslice {

// One backend's hardware, with the configuration applied.
struct BackendDevices {
  std::string backend;
  const Planner* planner = nullptr;
  std::vector<Device> devices;
  std::vector<Problem> problems;
};

// What the kubelet's records show in a pod's hands, whether or not the pod has a grant yet.
struct Reservations {
  bool operator==(const Reservations&) const = default;

  // Each with the pod's UID. While an allocated device is empty, no other pod's slice goes there.
  std::map<DeviceId, std::string> allocated;
  // These came from a plugin before ours, and take no other pod at all.
  std::map<DeviceId, std::string> inherited;
  // Resources of which a pod has inherited we know not which device, each with the cause.
  std::map<std::string, std::string> withheld;
  // Resources of which another plugin has given out ids. This alone is known before a scan.
  std::set<std::string> foreign;
};

struct Snapshot {
  struct Found {
    const Device* device = nullptr;
    const Planner* planner = nullptr;
  };

  absl::StatusOr<Found> Find(const DeviceId& id) const;
  // The devices that an id or a PCI address names. An id of one that is cordoned need not be
  // present.
  absl::StatusOr<std::vector<DeviceId>> Named(const std::string& name) const;
  // Null if the pod has none.
  const Grant* GrantOf(const std::string& pod_uid) const;
  // Those that a grant or a promise names, or may mean.
  std::set<DeviceId> HeldDevices() const;

  // By backend. One that has not been scanned yet is missing.
  std::map<std::string, std::shared_ptr<const BackendDevices>> backends;
  // Rises whenever the hardware changes in more than its readings.
  uint64_t hardware_version = 0;

  std::shared_ptr<const Records> records = std::make_shared<Records>();
  Reservations reservations;
};

}  // namespace accelslice
