#include "daemon/ledger/occupancy.h"

#include <algorithm>

#include "hal/status.h"

namespace accelslice {
namespace {

template <typename... Pieces>
absl::Status Closed(const Device& device, const Pieces&... reason) {
  return absl::ResourceExhaustedError(absl::StrCat(device.id.str(), " ", reason...));
}

}  // namespace

absl::Status Occupied::InService() const {
  const Health& health = device().health;
  if (!health.healthy()) return Closed(device(), "is ", Name(health.state), ": ", health.reason);
  if (!barred.empty()) return Closed(device(), barred);
  return absl::OkStatus();
}

absl::Status Occupied::OpenWhole() const {
  RETURN_IF_ERROR(InService());
  if (device().form == Form::kSliced) return Closed(device(), "is configured for slices only");
  if (whole_holder != nullptr) return Closed(device(), "is held by ", whole_holder->Describe());
  if (inherited) return Closed(device(), "is held through another plugin");
  if (!tenancy->slices.empty() || !device().carvings.empty()) {
    return Closed(device(), "is in use as slices");
  }
  return absl::OkStatus();
}

absl::Status Occupied::OpenToSlices() const {
  RETURN_IF_ERROR(InService());
  if (device().form == Form::kWhole) return Closed(device(), "is configured to stay whole");
  if (!device().unsliceable.empty()) {
    return Closed(device(), "cannot be sliced: ", device().unsliceable);
  }
  if (whole_holder != nullptr || inherited || (promised && tenancy->slices.empty())) {
    return Closed(device(), "is taken whole");
  }
  return absl::OkStatus();
}

Capacity Occupied::Remaining() const {
  if (!OpenToSlices().ok()) return {};
  Capacity capacity = planner->Remaining(*tenancy, host);
  // Rounding down leaves spare cores, which must not make a device count as more than 100 percent.
  capacity.core_percent = std::min(capacity.core_percent, std::max(0, 100 - asked_core_percent));
  return capacity;
}

Occupancy::Occupancy(const Snapshot& snapshot, const std::string& ignored_pod_uid) {
  for (const auto& [backend, fleet] : snapshot.fleets) {
    for (const Device& device : fleet->devices) tenancies_.push_back({&device});
  }
  for (const auto& [backend, fleet] : snapshot.fleets) {
    const std::span host = std::span(tenancies_).subspan(devices_.size(), fleet->devices.size());
    for (Tenancy& tenancy : host) {
      index_[tenancy.device->id] = devices_.size();
      devices_.push_back({fleet->planner, &tenancy, host});
    }
  }
  for (const auto& [uid, grant] : snapshot.records->grants) Add(*grant, uid == ignored_pod_uid);
  for (const Slice& slice : snapshot.records->leftovers) Add(slice, 0);
  for (const auto& [id, uid] : snapshot.promises.allocated) {
    if (Occupied* occupied = Find(id)) occupied->promised = uid != ignored_pod_uid;
  }
  for (const auto& [id, uid] : snapshot.promises.inherited) {
    if (Occupied* occupied = Find(id)) occupied->inherited = uid != ignored_pod_uid;
  }
  for (Occupied& occupied : devices_) {
    const auto cause = snapshot.promises.withheld.find(occupied.device().resource);
    if (cause != snapshot.promises.withheld.end())
      occupied.barred = "is withheld: " + cause->second;
  }
  for (const auto& [id, reason] : snapshot.records->cordons) {
    if (Occupied* occupied = Find(id)) occupied->barred = "is cordoned: " + reason;
  }
}

Occupied* Occupancy::Find(const DeviceId& id) {
  const auto found = index_.find(id);
  return found == index_.end() ? nullptr : &devices_[found->second];
}

void Occupancy::Add(const Grant& grant, bool ignore_whole) {
  for (const auto& [id, address] : grant.addresses) {
    if (Find(id) != nullptr) continue;
    for (Occupied& occupied : devices_) {
      if (occupied.device().pci_address == address) {
        occupied.barred = "is held under an earlier id by " + grant.claim.pod.Describe();
      }
    }
  }
  for (const Holder& holder : grant.claim.holders) {
    for (const DeviceId& id : holder.whole) {
      Occupied* occupied = Find(id);
      if (occupied != nullptr && !ignore_whole) occupied->whole_holder = &grant.claim.pod;
    }
  }
  for (size_t i = 0; i < grant.slices.size(); ++i) {
    int asked = 0;
    for (const Holder& holder : grant.claim.holders) {
      if (holder.slice == i) asked = std::max(asked, holder.request.core_percent.value_or(0));
    }
    Add(grant.slices[i], asked);
  }
}

void Occupancy::Add(const Slice& slice, int asked_core_percent) {
  if (Occupied* occupied = Find(slice.device)) {
    occupied->tenancy->slices.push_back(&slice);
    occupied->asked_core_percent += asked_core_percent;
  }
}

}  // namespace accelslice
