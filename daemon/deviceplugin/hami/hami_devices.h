// The node's devices as Volcano or HAMi books them. Pure.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "daemon/kube/api.h"
#include "daemon/ledger/snapshot.h"
#include "hal/booking.h"

namespace accelslice {

enum class Scheduler { kDefault, kVolcano, kHami };

// As --scheduler takes it.
inline absl::string_view Name(Scheduler scheduler) {
  return std::array{"default", "volcano", "hami"}[static_cast<size_t>(scheduler)];
}

// The devices of one kind. They point into the snapshot.
struct Book {
  struct Entry {
    const Device* device;
    HamiDevice booking;
  };

  const HamiDevice::Kind& kind() const { return entries.front().booking.kind; }
  // Takes the id that the scheduler was given, or our own. Null if it is neither.
  const Entry* Find(const std::string& id) const;

  std::vector<Entry> entries;  // Never empty.
};

// By count resource. Devices that the scheduler does not know are in none.
using HamiDevices = std::map<std::string, Book>;

HamiDevices HamiDevicesOf(const Snapshot& snapshot, Scheduler scheduler);

// The register annotations that tell the scheduler of the devices.
Annotations RegisterAnnotations(const Snapshot& snapshot, const HamiDevices& books);

// The schedulers' device-config.yaml, so that their shapes and ours agree.
std::string DeviceConfig(const HamiDevices& books);

}  // namespace accelslice
