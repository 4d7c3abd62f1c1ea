#include "daemon/ledger/snapshot.h"

#include <algorithm>
#include <utility>

namespace accelslice {
namespace {

DeviceId AddressId(const Device& device) {
  return DeviceId::FromAddress(device.backend, device.pci_address);
}

// A PCI address has colons, and a dot before its function. The vendors' serials have neither.
bool IsFromSerial(const std::string& id) { return id.find_first_of(".:") == std::string::npos; }

std::optional<std::string> FindCordon(const Snapshot& snapshot, const NamedCordons& cordons,
                                      const Device& device) {
  if (cordons.empty()) return std::nullopt;
  for (const std::string& name :
       {device.id.str(), AddressId(device).str(), device.pci_address.ToString()}) {
    if (cordons.contains(name)) return cordons.at(name);
  }
  // While a backend can read no serial, any of its cards may be the one that a serial names.
  const auto has_serial = [](const Device& each) { return IsFromSerial(each.id.str()); };
  if (!snapshot.Find(device.id).ok() ||
      std::ranges::any_of(snapshot.backends.at(device.backend)->devices, has_serial)) {
    return std::nullopt;
  }
  for (const auto& [name, reason] : cordons) {
    if (IsFromSerial(name) && name.starts_with(device.backend + "-"))
      return absl::StrCat("its serial is unknown, so it may be ", name, ": ", reason);
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Snapshot::Found> Snapshot::Find(const DeviceId& id) const {
  for (const auto& [backend, scanned] : backends) {
    const auto device = std::ranges::find(scanned->devices, id, &Device::id);
    if (device != scanned->devices.end()) return Found{&*device, scanned->planner};
  }
  return absl::NotFoundError(absl::StrCat("no device ", id.str(), " is present on this node"));
}

std::vector<const Device*> Snapshot::KnownDevices() const {
  std::vector<const Device*> known;
  for (const auto& [backend, scanned] : backends) {
    for (const Device& device : scanned->devices) known.push_back(&device);
    for (const Device& device : scanned->absent) known.push_back(&device);
  }
  return known;
}

bool Snapshot::IsMissing(const DeviceId& id) const {
  return !Find(id).ok() || !CheckNotVanished(id).ok();
}

absl::Status Snapshot::CheckNotVanished(const DeviceId& id) const {
  for (const auto& [backend, scanned] : backends) {
    if (scanned->vanished.contains(id)) {
      return absl::UnavailableError(id.str() + " has vanished; waiting for it to return");
    }
  }
  return absl::OkStatus();
}

std::optional<std::string> Snapshot::CordonOf(const Device& device) const {
  const std::optional<std::string> recorded = RecordedCordonOf(device);
  return recorded ? recorded : NodeCordonOf(device);
}

std::optional<std::string> Snapshot::RecordedCordonOf(const Device& device) const {
  NamedCordons cordons;
  for (const auto& [id, reason] : records->cordons) cordons[id.str()] = reason;
  return FindCordon(*this, cordons, device);
}

std::optional<std::string> Snapshot::NodeCordonOf(const Device& device) const {
  return FindCordon(*this, node_cordons, device);
}

absl::StatusOr<std::vector<DeviceId>> Snapshot::Named(const std::string& name) const {
  if (records->cordons.contains(DeviceId(name))) return std::vector{DeviceId(name)};
  const absl::StatusOr<PciAddress> address = PciAddress::Parse(name);
  std::vector<DeviceId> ids;
  for (const Device* device : KnownDevices()) {
    if (address.ok() ? device->pci_address != *address : device->id.str() != name) continue;
    ids.push_back(device->id);
    const DeviceId earlier = AddressId(*device);
    if (records->cordons.contains(earlier) && std::ranges::count(ids, earlier) == 0) {
      ids.push_back(earlier);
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

const Grant* Snapshot::RoomOf(const std::string& owner_uid) const {
  const auto found = reserved_grants->find(owner_uid);
  return found == reserved_grants->end() ? GrantOf(owner_uid) : found->second.get();
}

std::vector<const Grant*> Snapshot::Holdings() const {
  std::vector<const Grant*> holdings;
  holdings.reserve(records->grants.size() + reserved_grants->size());
  for (const auto& [uid, grant] : records->grants) holdings.push_back(grant.get());
  for (const auto& [uid, grant] : *reserved_grants) holdings.push_back(grant.get());
  return holdings;
}

Snapshot Snapshot::WithoutPods(absl::FunctionRef<bool(const Grant&)> ends) const {
  Snapshot after = *this;
  Records kept = *records;
  Grants kept_reserved = *reserved_grants;
  std::vector<Slice> ended = records->Of(FrontEnd::kDevicePlugin).leftovers;
  kept.leftovers = records->Of(FrontEnd::kDra).leftovers;
  for (const Grant* grant : Holdings()) {
    if (grant->request.front_end == FrontEnd::kDra || !ends(*grant)) continue;
    const std::string& uid = grant->request.owner.uid;
    kept.grants.erase(uid);
    kept_reserved.erase(uid);
    std::erase_if(after.reservations.allocated,
                  [&](const auto& entry) { return entry.second == uid; });
    ended.insert(ended.end(), grant->slices.begin(), grant->slices.end());
  }
  // A partition that other slices share stays reserved by their naming it.
  for (auto& [backend, scanned] : after.backends) {
    auto cleared = std::make_shared<BackendDevices>(*scanned);
    for (Device& device : cleared->devices) {
      for (const Slice& slice : ended) {
        if (slice.device == device.id) device.partitions.erase(slice.partition);
      }
    }
    scanned = std::move(cleared);
  }
  after.records = std::make_shared<Records>(std::move(kept));
  after.reserved_grants = std::make_shared<Grants>(std::move(kept_reserved));
  return after;
}

std::set<DeviceId> Snapshot::HeldDevices() const {
  std::set<DeviceId> held;
  for (const Grant* grant : Holdings()) {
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
