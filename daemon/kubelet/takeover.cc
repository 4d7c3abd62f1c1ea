#include "daemon/kubelet/takeover.h"

#include <algorithm>
#include <unordered_set>

#include "absl/strings/match.h"
#include "daemon/inventory/configured_devices.h"
#include "hal/alias.h"
#include "hal/host_root.h"

namespace accelslice {
namespace {

std::vector<const Device*> DevicesOfResource(const Snapshot& snapshot,
                                             const std::string& resource) {
  std::vector<const Device*> devices;
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& device : scanned->devices) {
      if (device.resource == resource || device.attributes.Text(kVendorResource) == resource) {
        devices.push_back(&device);
      }
    }
  }
  return devices;
}

bool IsCalled(const Device& device, const std::string& id) {
  return device.id.str() == id || device.id == DeviceId::FromSerial(device.backend, id) ||
         PciAddress::Parse(id) == absl::StatusOr<PciAddress>(device.pci_address) ||
         device.attributes.Text(kAlias) == id;
}

// The one device that `matches`; null if there is none, or several.
template <typename Predicate>
const Device* TheOne(const std::vector<const Device*>& devices, Predicate matches) {
  return std::ranges::count_if(devices, matches) == 1 ? *std::ranges::find_if(devices, matches)
                                                      : nullptr;
}

// Once an inherited id has been adopted, the kubelet can pass it on to another pod.
const std::vector<DeviceId>* AdoptedAs(const Snapshot& snapshot, const Assignment& assignment) {
  for (const auto& [uid, grant] : snapshot.records->grants) {
    if (grant->request.front_end == FrontEnd::kDra) continue;
    for (const ContainerRequest& container : grant->request.containers) {
      const auto ids = container.ids.find(assignment.resource);
      if (ids != container.ids.end() && ids->second == assignment.ids && !container.whole.empty())
        return &container.whole;
    }
  }
  return nullptr;
}

bool AllOurs(const Snapshot& snapshot, const Assignment& assignment) {
  return std::ranges::all_of(
      assignment.ids, [&](const std::string& id) { return snapshot.Find(DeviceId(id)).ok(); });
}

}  // namespace

bool IsInherited(const Snapshot& snapshot, const Assignment& assignment) {
  return assignment.allocation_id.empty() && !AllOurs(snapshot, assignment) &&
         !DevicesOfResource(snapshot, assignment.resource).empty();
}

absl::StatusOr<std::vector<DeviceId>> DevicesOf(const Snapshot& snapshot,
                                                const Assignment& assignment) {
  if (AllOurs(snapshot, assignment))
    return std::vector<DeviceId>(assignment.ids.begin(), assignment.ids.end());
  if (const auto* adopted = AdoptedAs(snapshot, assignment)) return *adopted;

  const std::vector<const Device*> devices = DevicesOfResource(snapshot, assignment.resource);
  std::set<DeviceId> found;
  for (const std::string& node : assignment.nodes) {
    const Device* owner = TheOne(devices, [&](const Device* device) {
      return std::ranges::count(device->device_nodes, node) > 0;
    });
    if (owner == nullptr) continue;
    // Under an id of ours, nodes prove nothing: those of a device that has gone may be another's.
    if (assignment.allocation_id.empty() ||
        !absl::StartsWith(assignment.ids.front(), owner->backend + "-")) {
      found.insert(owner->id);
    }
  }
  const bool nodes_suffice = found.size() >= assignment.ids.size();
  for (const std::string& id : assignment.ids) {
    if (nodes_suffice) break;
    const Device* named =
        TheOne(devices, [&](const Device* device) { return IsCalled(*device, id); });
    if (named == nullptr) {
      return absl::NotFoundError(absl::StrCat("id ", Excerpt(id), " of ", assignment.resource,
                                              " leads to no device on this node"));
    }
    found.insert(named->id);
  }
  return std::vector<DeviceId>(found.begin(), found.end());
}

Reservations ReservationsIn(const Checkpoint& checkpoint, const Snapshot& snapshot) {
  Reservations reservations;
  // Every token passes here, and AllOurs would search the devices and word an error for each.
  std::unordered_set<std::string_view> our_ids;
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& device : scanned->devices) our_ids.insert(device.id.str());
  }
  const auto is_ours = [&](const std::string& id) { return our_ids.contains(id); };
  for (const auto& [uid, assignments] : checkpoint) {
    for (const Assignment& assignment : assignments) {
      if (assignment.allocation_id.empty()) reservations.foreign.insert(assignment.resource);
      if (IsInherited(snapshot, assignment)) {
        const absl::StatusOr<std::vector<DeviceId>> devices = DevicesOf(snapshot, assignment);
        for (const DeviceId& id : devices.value_or(std::vector<DeviceId>()))
          reservations.inherited[id] = uid;
        if (devices.ok()) continue;
        for (const Device* device : DevicesOfResource(snapshot, assignment.resource)) {
          if (IsDisabled(*device)) continue;
          reservations.withheld[device->resource] = absl::StrCat(
              "pod ", uid, " has a device from another plugin, and ", devices.status().message());
        }
      } else if (std::ranges::all_of(assignment.ids, is_ours)) {
        for (const std::string& id : assignment.ids) reservations.allocated[DeviceId(id)] = uid;
      }
    }
  }
  return reservations;
}

}  // namespace accelslice
