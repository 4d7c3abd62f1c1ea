// The node at one moment: its hardware, and who holds what. Immutable once shared.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "daemon/ledger/grant.h"
#include "hal/device.h"
#include "hal/planner.h"

namespace accelslice {

// One backend's hardware, with the configuration applied.
struct Fleet {
  std::string backend;
  const Planner* planner = nullptr;
  std::vector<Device> devices;
  std::vector<std::string> problems;
};

struct Snapshot {
  struct Found {
    const Device* device = nullptr;
    const Planner* planner = nullptr;
  };

  absl::StatusOr<Found> Find(const DeviceId& id) const;
  // Null if the pod has none.
  const Grant* GrantOf(const std::string& pod_uid) const;
  // Those that a grant or a promise names.
  std::set<DeviceId> HeldDevices() const;

  // By backend. One that has not been scanned yet is missing.
  std::map<std::string, std::shared_ptr<const Fleet>> fleets;
  // Rises whenever the hardware changes in more than its readings.
  uint64_t hardware_version = 0;

  std::shared_ptr<const Records> records = std::make_shared<Records>();
  // Whole devices that the kubelet has promised to a pod, by that pod's UID. While such a device
  // is empty, no other pod's slice goes there.
  std::map<DeviceId, std::string> promised;
};

}  // namespace accelslice
