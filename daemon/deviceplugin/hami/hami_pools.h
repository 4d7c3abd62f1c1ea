// The node's devices as Volcano or HAMi sees them. Pure.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "daemon/deviceplugin/hami/hami_device.h"
#include "daemon/kube/api.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

enum class Scheduler { kDefault, kVolcano, kHami };

// As --scheduler takes it.
inline absl::string_view Name(Scheduler scheduler) {
  return std::array{"default", "volcano", "hami"}[static_cast<size_t>(scheduler)];
}

// The devices of one kind. They point into the snapshot.
struct HamiPool {
  const HamiDevice::Kind& kind() const { return devices.front().kind; }
  // Takes the id that the scheduler was given, or our own. Null if it is neither.
  const HamiDevice* Find(const std::string& id) const;

  std::vector<HamiDevice> devices;  // Never empty.
};

// By count resource. Devices that the scheduler does not know are in none.
using HamiPools = std::map<std::string, HamiPool>;

HamiPools HamiPoolsOf(const Snapshot& snapshot, Scheduler scheduler);

// The register annotations that tell the scheduler of the devices.
Annotations RegisterAnnotations(const Snapshot& snapshot, const HamiPools& pools);

// The schedulers' device-config.yaml, so that their shapes and ours agree.
std::string DeviceConfig(const HamiPools& pools);

}  // namespace accelslice
