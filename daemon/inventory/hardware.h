// The node's hardware, as the rest of the daemon sees and changes it.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/config/front_end.h"
#include "hal/backend.h"
#include "hal/driver.h"
#include "hal/planner.h"

namespace accelslice {

// One backend's hardware, with the configuration applied.
struct BackendDevices {
  FrontEnd FrontEndOf(const DeviceId& id) const {
    return given_to_dra.contains(id) ? FrontEnd::kDra : FrontEnd::kDevicePlugin;
  }

  std::string backend;
  const Planner* planner = nullptr;
  std::vector<Device> devices;
  std::vector<Problem> problems;
  // Those of `devices` that the last good scan did not find. Their nodes may be another's by now.
  std::set<DeviceId> vanished;
  // Those that an earlier daemon or driver found, and this one has not. They have no more than
  // their names, addresses and sizes, so no planner sees them.
  std::vector<Device> absent;
  // What an operator should know although nothing is wrong.
  std::string notice;
  // By the configuration. One that has a holder stays with its holder's front end for now.
  std::set<DeviceId> given_to_dra;
  // The root complex of each card, such as "pci0000:00". Known only while a device is given to DRA.
  std::map<PciAddress, std::string> pcie_roots;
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
