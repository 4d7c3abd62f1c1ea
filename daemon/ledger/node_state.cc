#include "daemon/ledger/node_state.h"

#include <algorithm>

#include "daemon/inventory/configured_devices.h"
#include "hal/status.h"

namespace accelslice {
namespace {

template <typename... Pieces>
absl::Status Closed(const Device& device, const Pieces&... reason) {
  return absl::ResourceExhaustedError(absl::StrCat(device.id.str(), " ", reason...));
}

}  // namespace

absl::Status DeviceState::InService() const {
  const Health& health = device().health;
  if (!health.healthy()) return Closed(device(), "is ", Name(health.state), ": ", health.reason);
  if (!barred.empty()) return Closed(device(), barred);
  return absl::OkStatus();
}

absl::Status DeviceState::OpenWhole() const {
  RETURN_IF_ERROR(InService());
  if (device().form == Form::kSliced) return Closed(device(), "is configured for slices only");
  if (whole_owner != nullptr) return Closed(device(), "is held by ", whole_owner->Describe());
  if (inherited) return Closed(device(), "is held through another plugin");
  if (!usage->slices.empty() || !device().partitions.empty()) {
    return Closed(device(), "is in use as slices");
  }
  return absl::OkStatus();
}

absl::Status DeviceState::OpenToSlices() const {
  RETURN_IF_ERROR(InService());
  if (device().form == Form::kWhole) return Closed(device(), "is configured to stay whole");
  if (!device().unsliceable.empty()) {
    return Closed(device(), "cannot be sliced: ", device().unsliceable);
  }
  if (whole_owner != nullptr || inherited || allocated) {
    return Closed(device(), "is taken whole");
  }
  return absl::OkStatus();
}

Capacity DeviceState::Remaining() const {
  if (!OpenToSlices().ok()) return {};
  Capacity capacity = planner->Remaining(*usage, host);
  // Rounding down leaves spare cores, which must not make a device count as more than 100 percent.
  capacity.core_percent = std::min(capacity.core_percent, std::max(0, 100 - asked_core_percent));
  return capacity;
}

NodeState::NodeState(const Snapshot& snapshot, std::optional<FrontEnd> viewer) {
  AddDevices(snapshot);
  AddHolders(snapshot, "");
  AddFrontEnds(snapshot, [&](const DeviceId& /*id*/, const Tenure& tenure) {
    return tenure.BarToOffers(viewer.value_or(tenure.Serving()));
  });
  AddBars(snapshot);
}

NodeState::NodeState(const Snapshot& snapshot, const AllocationRequest& request) {
  AddDevices(snapshot);
  AddHolders(snapshot, request.owner.uid);
  AddFrontEnds(snapshot, [&](const DeviceId& id, const Tenure& tenure) {
    if (request.front_end == FrontEnd::kDra) return tenure.BarToClaim();
    return tenure.BarToPod(HasDevice(snapshot, request.owner.uid, id));
  });
  AddBars(snapshot);
}

DeviceState* NodeState::Find(const DeviceId& id) {
  const auto found = index_.find(id);
  return found == index_.end() ? nullptr : &devices_[found->second];
}

void NodeState::AddDevices(const Snapshot& snapshot) {
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& device : scanned->devices) usages_.push_back({&device});
  }
  for (const auto& [backend, scanned] : snapshot.backends) {
    const std::span host = std::span(usages_).subspan(devices_.size(), scanned->devices.size());
    for (DeviceUsage& usage : host) {
      index_[usage.device->id] = devices_.size();
      devices_.push_back({scanned->planner, &usage, host});
    }
  }
}

void NodeState::AddHolders(const Snapshot& snapshot, const std::string& ignored_owner_uid) {
  for (const auto& [uid, grant] : snapshot.records->grants) Add(*grant, uid == ignored_owner_uid);
  for (const Slice& slice : snapshot.records->leftovers) Add(slice, 0);
  for (const auto& [uid, grant] : *snapshot.reserved_grants)
    AddReserved(*grant, uid == ignored_owner_uid);
  for (const auto& [id, uid] : snapshot.reservations.allocated) {
    if (DeviceState* state = Find(id))
      state->allocated = uid != ignored_owner_uid && !state->preferred;
  }
  for (const auto& [id, uid] : snapshot.reservations.inherited) {
    if (DeviceState* state = Find(id)) state->inherited = uid != ignored_owner_uid;
  }
}

void NodeState::AddFrontEnds(const Snapshot& snapshot,
                             absl::FunctionRef<std::string(const DeviceId&, const Tenure&)> bar) {
  for (const auto& [id, tenure] : TenuresOf(snapshot)) {
    DeviceState& state = *Find(id);
    state.front_end = tenure.Serving();
    if (state.front_end != tenure.configured) state.moving_to = tenure.configured;
    if (state.front_end == FrontEnd::kDra) state.allocated = false;
    if (state.barred.empty()) state.barred = bar(id, tenure);
  }
}

void NodeState::AddBars(const Snapshot& snapshot) {
  for (DeviceState& state : devices_) {
    const auto cause = snapshot.reservations.withheld.find(state.device().resource);
    if (cause != snapshot.reservations.withheld.end())
      state.barred = "is withheld: " + cause->second;
  }
  for (const auto& [id, reason] : snapshot.held_back) {
    if (DeviceState* state = Find(id)) state->barred = "is held back: " + reason;
  }
  for (DeviceState& state : devices_) {
    if (const auto reason = snapshot.CordonOf(state.device())) {
      state.barred = "is cordoned: " + *reason;
    }
  }
  for (const auto& [id, cause] : ResourceClashes(snapshot.backends)) Find(id)->barred = cause;
  for (DeviceState& state : devices_) {
    if (IsDisabled(state.device())) state.barred = "is disabled by " + DisabledBy(state.device());
  }
}

void NodeState::Add(const Grant& grant, bool ignore_whole) {
  for (const auto& [id, address] : grant.addresses) {
    if (Find(id) != nullptr) continue;
    for (DeviceState& state : devices_) {
      if (state.device().pci_address == address) {
        state.barred = "is held under an earlier id by " + grant.request.owner.Describe();
      }
    }
  }
  for (const ContainerRequest& container : grant.request.containers) {
    for (const DeviceId& id : container.whole) {
      DeviceState* state = Find(id);
      if (state != nullptr && !ignore_whole) state->whole_owner = &grant.request.owner;
    }
  }
  for (size_t i = 0; i < grant.slices.size(); ++i) {
    int asked = 0;
    for (const ContainerRequest& container : grant.request.containers) {
      if (container.slice == i) asked = std::max(asked, container.request.core_percent.value_or(0));
    }
    Add(grant.slices[i], asked);
  }
}

void NodeState::AddReserved(const Grant& grant, bool ignored) {
  bool counts = !ignored;
  for (const Slice& slice : grant.slices) {
    DeviceState* state = Find(slice.device);
    if (state == nullptr) continue;
    state->preferred |= ignored;
    // An administrator may since have made a partition of the same name, which must not pass for
    // ours.
    counts &= std::ranges::count(state->usage->ForeignPartitions(), slice.partition) == 0;
  }
  if (counts) Add(grant, /*ignore_whole=*/false);
}

void NodeState::Add(const Slice& slice, int asked_core_percent) {
  if (DeviceState* state = Find(slice.device)) {
    state->usage->slices.push_back(&slice);
    state->asked_core_percent += asked_core_percent;
  }
}

}  // namespace accelslice
