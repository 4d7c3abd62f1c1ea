#include "daemon/ledger/snapshot.h"

#include <algorithm>

namespace accelslice {

absl::StatusOr<Snapshot::Found> Snapshot::Find(const DeviceId& id) const {
  for (const auto& [backend, scanned] : backends) {
    const auto device = std::ranges::find(scanned->devices, id, &Device::id);
    if (device != scanned->devices.end()) return Found{&*device, scanned->planner};
  }
  return absl::NotFoundError(absl::StrCat("no device ", id.str(), " is present on this node"));
}

absl::Status Snapshot::CheckNotVanished(const DeviceId& id) const {
  for (const auto& [backend, scanned] : backends) {
    if (scanned->vanished.contains(id)) {
      return absl::UnavailableError(id.str() + " has vanished; waiting for it to return");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<DeviceId>> Snapshot::Named(const std::string& name) const {
  if (records->cordons.contains(DeviceId(name))) return std::vector{DeviceId(name)};
  const absl::StatusOr<PciAddress> address = PciAddress::Parse(name);
  std::vector<DeviceId> ids;
  for (const auto& [backend, scanned] : backends) {
    for (const Device& device : scanned->devices) {
      if (address.ok() ? device.pci_address == *address : device.id.str() == name)
        ids.push_back(device.id);
    }
  }
  if (!ids.empty()) return ids;
  return absl::NotFoundError(absl::StrCat("no device has the id or PCI address ", Excerpt(name),
                                          "; `accelslice status` lists them"));
}

const Grant* Snapshot::GrantOf(const std::string& owner_uid) const {
  const auto found = records->grants.find(owner_uid);
  return found == records->grants.end() ? nullptr : found->second.get();
}

std::set<DeviceId> Snapshot::HeldDevices() const {
  std::set<DeviceId> held;
  for (const auto& [uid, grant] : records->grants) {
    for (const auto& [id, address] : grant->addresses) held.insert(id);
  }
  for (const auto& [id, uid] : reservations.allocated) held.insert(id);
  for (const auto& [id, uid] : reservations.inherited) held.insert(id);
  for (const auto& [backend, scanned] : backends) {
    for (const Device& device : scanned->devices) {
      if (reservations.withheld.contains(device.resource)) held.insert(device.id);
    }
  }
  return held;
}

}  // namespace accelslice
