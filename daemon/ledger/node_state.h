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

struct DeviceState {
  const Device& device() const { return *usage->device; }

  // OK if the device takes new pods at all, or why it does not.
  absl::Status InService() const;
  // OK if the device is free to be given whole, or why it is not.
  absl::Status OpenWhole() const;
  // OK if the device takes slices, room permitting, or why it does not.
  absl::Status OpenToSlices() const;
  // What further slices could take; nothing unless the device is open to them.
  Capacity Remaining() const;

  const Planner* planner = nullptr;
  DeviceUsage* usage = nullptr;
  std::span<const DeviceUsage> host;
  const ObjectReference* whole_owner = nullptr;
  bool allocated = false;  // The kubelet has given it whole to a pod, which may be waiting for it.
  bool drains = false;     // As above, but it takes this slice if no other device does.
  bool preferred = false;  // The ignored owner has a slice reserved on it.
  // Why it takes no new pod although it may be healthy, as "is cordoned"; else empty.
  std::string barred;
  bool inherited = false;      // Held whole by a pod that may have no grant.
  int asked_core_percent = 0;  // Summed over its slices, for those that stated a share.
};

class NodeState {
 public:
  // Leaves out what `ignored_owner_uid` holds whole or has reserved.
  explicit NodeState(const Snapshot& snapshot, const std::string& ignored_owner_uid = "");
  NodeState(const NodeState&) = delete;
  NodeState& operator=(const NodeState&) = delete;

  std::span<DeviceState> devices() { return devices_; }
  // Null if there is no such device.
  DeviceState* Find(const DeviceId& id);

 private:
  void Add(const Grant& grant, bool ignore_whole);
  void AddReserved(const Grant& grant, bool ignored);
  void Add(const Slice& slice, int asked_core_percent);

  std::vector<DeviceUsage> usages_;
  std::vector<DeviceState> devices_;
  std::map<DeviceId, size_t> index_;
};

}  // namespace accelslice
