// A snapshot arranged by device, which answers what each device can still take. Pure. It points
// into the snapshot, which must outlive it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

struct Occupied {
  const Device& device() const { return *tenancy->device; }

  // OK if the device takes new pods at all, or why it does not.
  absl::Status InService() const;
  // OK if the device is free to be given whole, or why it is not.
  absl::Status OpenWhole() const;
  // OK if the device takes slices, room permitting, or why it does not.
  absl::Status OpenToSlices() const;
  // What further slices could take; nothing unless the device is open to them.
  Capacity Remaining() const;

  const Planner* planner = nullptr;
  Tenancy* tenancy = nullptr;
  std::span<const Tenancy> host;
  const Pod* whole_holder = nullptr;
  bool promised = false;
  // Why it takes no new pod although it may be healthy, as "is cordoned"; else empty.
  std::string barred;
  bool inherited = false;      // Held whole by a pod that may have no grant.
  int asked_core_percent = 0;  // Summed over its slices, for those that stated a share.
};

class Occupancy {
 public:
  // Leaves out what `ignored_pod_uid` holds whole or was promised.
  explicit Occupancy(const Snapshot& snapshot, const std::string& ignored_pod_uid = "");
  Occupancy(const Occupancy&) = delete;
  Occupancy& operator=(const Occupancy&) = delete;

  std::span<Occupied> devices() { return devices_; }
  // Null if there is no such device.
  Occupied* Find(const DeviceId& id);

 private:
  void Add(const Grant& grant, bool ignore_whole);
  void Add(const Slice& slice, int asked_core_percent);

  std::vector<Tenancy> tenancies_;
  std::vector<Occupied> devices_;
  std::map<DeviceId, size_t> index_;
};

}  // namespace accelslice
