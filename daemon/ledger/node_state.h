// A snapshot arranged by device, which answers who serves each device and what it can still take.
// Pure. It points into the snapshot, which must outlive it.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "daemon/ledger/moves.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

struct DeviceState {
  const Device& device() const { return *usage->device; }

  // OK if the device takes new owners at all, whatever its room, or why it does not.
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
  FrontEnd front_end = FrontEnd::kDevicePlugin;  // The one that serves it now; see moves.h.
  // The configuration's, where that is another. InService says what the move waits for.
  std::optional<FrontEnd> moving_to;
  const ObjectReference* whole_owner = nullptr;
  bool allocated = false;  // The kubelet has given it whole to a pod, which may be waiting for it.
  bool drains = false;     // As above, but it takes this slice if no other device does.
  bool preferred = false;  // The asking owner has a slice reserved on it.
  // Why it takes no new owner although it may be healthy, as "is cordoned"; else empty.
  std::string barred;
  bool inherited = false;      // Held whole by a pod that may have no grant.
  int asked_core_percent = 0;  // Summed over its slices, for those that stated a share.
};

class NodeState {
 public:
  // As `viewer` may offer the devices: those of the other front end are out of service. Without a
  // viewer, each device is as its own front end sees it.
  explicit NodeState(const Snapshot& snapshot, std::optional<FrontEnd> viewer = std::nullopt);
  // As the request's owner finds the devices. What it holds whole or has reserved is left out, and
  // a move does not keep it off a device that it was given before.
  NodeState(const Snapshot& snapshot, const AllocationRequest& request);
  NodeState(const NodeState&) = delete;
  NodeState& operator=(const NodeState&) = delete;

  std::span<DeviceState> devices() { return devices_; }
  // Null if there is no such device.
  DeviceState* Find(const DeviceId& id);

 private:
  void AddDevices(const Snapshot& snapshot);
  void AddHolders(const Snapshot& snapshot, const std::string& ignored_owner_uid);
  void Add(const Grant& grant, bool ignore_whole);
  void AddReserved(const Grant& grant, bool ignored);
  void Add(const Slice& slice, int asked_core_percent);
  void AddBars(const Snapshot& snapshot);
  // `bar` says why the device is closed to the one who looks, as far as front ends go.
  void AddFrontEnds(const Snapshot& snapshot,
                    absl::FunctionRef<std::string(const DeviceId&, const Tenure&)> bar);

  std::vector<DeviceUsage> usages_;
  std::vector<DeviceState> devices_;
  std::map<DeviceId, size_t> index_;
};

}  // namespace accelslice
