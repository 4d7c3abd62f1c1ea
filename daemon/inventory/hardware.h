// The node's hardware, as the rest of the daemon sees and changes it.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "hal/backend.h"
#include "hal/driver.h"
#include "hal/planner.h"

namespace accelslice {

// One backend's hardware, with the configuration applied.
struct BackendDevices {
  std::string backend;
  const Planner* planner = nullptr;
  std::vector<Device> devices;
  std::vector<Problem> problems;
  // Those of `devices` that the last good scan did not find. Their nodes may be another's by now.
  std::set<DeviceId> vanished;
  // What an operator should know although nothing is wrong.
  std::string notice;
};

// Thread-safe. A call's effect has been scanned and reported by the time that it returns.
class Hardware {
 public:
  virtual ~Hardware() = default;

  // Makes sure that the slice's partition exists. kAlreadyExists means that somebody else's has
  // taken its place; after any other error it may or may not exist.
  virtual absl::Status CreatePartition(const std::string& backend, const Slice& slice) = 0;
  // Makes sure that it does not.
  virtual absl::Status DestroyPartition(const std::string& backend, const Slice& slice) = 0;
};

// Those who know which devices are in use.
class DeviceOwners {
 public:
  using Change = std::function<void(const std::set<DeviceId>& held)>;

  virtual ~DeviceOwners() = default;

  virtual std::set<DeviceId> HeldDevices() const = 0;
  // Runs `change`, which may reshape those of the backend's devices that are not held, and gives
  // none of them out meanwhile. False, with nothing run, if it takes a scan to tell which are held.
  virtual bool Reconfigure(const Backend& backend, const Change& change) = 0;
};

}  // namespace accelslice
