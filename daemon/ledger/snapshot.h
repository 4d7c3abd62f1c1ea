// The node at one moment: its hardware, and who holds what. Immutable once shared.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "daemon/inventory/hardware.h"
#include "daemon/ledger/grant.h"

namespace accelslice {

// The devices that the kubelet has put in a pod's hands, whether or not the pod has a grant yet.
struct Reservations {
  bool operator==(const Reservations&) const = default;

  // Each with the pod's UID. An allocated device takes no new slice, so that it drains.
  std::map<DeviceId, std::string> allocated;
  // These came from a plugin before ours, and take no other owner at all.
  std::map<DeviceId, std::string> inherited;
  // Resources of which somebody has inherited a device that cannot be traced, each with the cause.
  std::map<std::string, std::string> withheld;
  // Resources of which another plugin has given out ids. This alone is known before a scan.
  std::set<std::string> foreign;
  // The kubelet's record cannot be read, so any device may be in a pod's hands.
  bool unknown = false;
};

// Each with its reason, by a device's id or by a PCI address as PciAddress::ToString spells it.
using NamedCordons = std::map<std::string, std::string>;

struct Snapshot {
  struct Found {
    const Device* device = nullptr;
    const Planner* planner = nullptr;
  };

  absl::StatusOr<Found> Find(const DeviceId& id) const;
  // Those that Find finds, and those that are absent.
  std::vector<const Device*> KnownDevices() const;
  // Whether a known device has vanished or is absent.
  bool IsMissing(const DeviceId& id) const;
  // Fails for a device that is still listed but has left the bus. No container may start on it.
  absl::Status CheckNotVanished(const DeviceId& id) const;
  // The reason if the device is cordoned, under its id or under one that it may have had before.
  // The device need not be present.
  std::optional<std::string> CordonOf(const Device& device) const;
  // The same for each of the two sources alone.
  std::optional<std::string> RecordedCordonOf(const Device& device) const;
  std::optional<std::string> NodeCordonOf(const Device& device) const;
  // The devices that an id or a PCI address names. An id of one that is cordoned need not be
  // known.
  absl::StatusOr<std::vector<DeviceId>> Named(const std::string& name) const;
  // Null if the owner has none.
  const Grant* GrantOf(const std::string& owner_uid) const;
  // Those of pods, or those of claims.
  Grants GrantsOf(FrontEnd front_end) const { return records->Of(front_end).grants; }
  // The owner's grant, or else the one that is reserved for it; null if it has neither.
  const Grant* RoomOf(const std::string& owner_uid) const;
  // The grants, and those that are reserved.
  std::vector<const Grant*> Holdings() const;
  // The node as it will be once the pods that `ends` accepts have ended, and their partitions and
  // those of earlier pods have been destroyed. What claims hold stays.
  Snapshot WithoutPods(absl::FunctionRef<bool(const Grant&)> ends) const;
  // Those that a grant or a reservation names, or may mean.
  std::set<DeviceId> HeldDevices() const;

  // By backend. One that has not been scanned yet is missing.
  std::map<std::string, std::shared_ptr<const BackendDevices>> backends;
  // Rises whenever the hardware changes in more than its readings.
  uint64_t hardware_version = 0;

  std::shared_ptr<const Records> records = std::make_shared<Records>();
  // Room that is kept for pods that have yet to start. It is neither on disk nor in the hardware.
  std::shared_ptr<const Grants> reserved_grants = std::make_shared<Grants>();
  Reservations reservations;
  // Devices that take no new owners for now, each with the reason. Unlike cordons, they are the
  // daemon's own doing, and are not saved.
  std::map<DeviceId, std::string> held_back;
  // Those that the cluster asks of this node. They hold beside the cordons in `records`.
  NamedCordons node_cordons;
  // Rises at each Ledger::Prepare.
  uint64_t generation = 0;
};

}  // namespace accelslice
