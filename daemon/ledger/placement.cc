#include "daemon/ledger/placement.h"

#include <algorithm>
#include <numeric>

#include "daemon/ledger/node_state.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// One slice that an owner needs, and the requests of the containers that take turns on it.
struct Need {
  Mebibytes Memory() const { return std::ranges::max(requests, {}, &Request::memory).memory; }

  // The smallest request that covers them all on a device of this size.
  Request Covering(Mebibytes device_size) const {
    Request covering = std::ranges::max(requests, {}, &Request::memory);
    if (std::ranges::count(requests, std::optional<int>(), &Request::core_percent) ==
        std::ssize(requests)) {
      return covering;
    }
    for (const Request& request : requests) {
      const int64_t proportional = 100 * request.memory.count() / device_size.count();
      covering.core_percent =
          std::max(covering.core_percent.value_or(1), request.core_percent.value_or(proportional));
    }
    return covering;
  }

  bool operator==(const Need&) const = default;

  std::string resource;
  std::vector<Request> requests;
  std::optional<DeviceId> device;
};

std::vector<Need> NeedsOf(const AllocationRequest& request) {
  std::vector<Need> needs;
  for (const ContainerRequest& container : request.containers) {
    if (!container.slice) continue;
    needs.resize(std::max(needs.size(), *container.slice + 1));
    needs[*container.slice].resource = container.resource;
    needs[*container.slice].device = container.device;
    needs[*container.slice].requests.push_back(container.request);
  }
  return needs;
}

Mebibytes NominalSize(const Device& device) { return Mebibytes::FromGib(device.nominal_gib); }

absl::StatusOr<Slice> PlanOn(const DeviceState& state, const Need& need) {
  RETURN_IF_ERROR(state.OpenToSlices());
  const Mebibytes size = NominalSize(state.device());
  if (need.Memory() > size) {
    return absl::ResourceExhaustedError(absl::StrCat("it has ", Describe(size), " in all"));
  }
  return state.planner->Plan(need.Covering(size), *state.usage, state.host);
}

// Whether the slice would be a makeshift there: with fewer cores than on an empty device, or in a
// larger shape.
bool IsMakeshift(const DeviceState& state, const Need& need) {
  if (state.usage->slices.empty()) return false;
  const absl::StatusOr<Slice> here = PlanOn(state, need);
  if (!here.ok()) return false;
  Device empty = state.device();
  empty.partitions.clear();
  const Request request = need.Covering(NominalSize(empty));
  const absl::StatusOr<Slice> alone = state.planner->Plan(request, {&empty}, {});
  return alone.ok() && (here->core_percent < alone->core_percent || here->memory > alone->memory);
}

// The lowest wins.
struct Rank {
  auto operator<=>(const Rank&) const = default;

  bool unreserved = false;
  bool drains = false;
  bool integrated = false;
  bool makeshift = false;
  int free_gib = 0;
  bool may_go_whole = false;
  int free_core_percent = 0;
};

// The devices that could be asked for `need`, the best first.
std::vector<DeviceState*> Candidates(NodeState& node_state, const Need& need) {
  std::vector<std::pair<Rank, DeviceState*>> ranked;
  for (DeviceState& state : node_state.devices()) {
    const Device& device = state.device();
    if (device.resource != need.resource || need.device.value_or(device.id) != device.id) continue;
    const Capacity free = state.Remaining();
    ranked.push_back({{!state.preferred, state.drains, device.integrated, IsMakeshift(state, need),
                       free.memory_gib, device.form != Form::kSliced, free.core_percent},
                      &state});
  }
  std::ranges::sort(ranked);
  std::vector<DeviceState*> candidates;
  candidates.reserve(ranked.size());
  for (const auto& [rank, state] : ranked) candidates.push_back(state);
  return candidates;
}

absl::Status ExplainRefusal(std::span<DeviceState* const> candidates, const Need& need) {
  if (candidates.empty()) {
    return Refuse(Refusal::kNoSuchDevice,
                  absl::StrCat("this node has no ", need.resource, " device ",
                               need.device ? need.device->str() + " " : "", "now"));
  }
  Mebibytes largest;
  for (const DeviceState* state : candidates) {
    largest = std::max(largest, NominalSize(state->device()));
  }
  if (need.Memory() > largest) {
    return Refuse(Refusal::kNeverFits,
                  absl::StrCat("a slice lies on one device, and no device has ",
                               Describe(need.Memory()), " (largest: ", Describe(largest),
                               "); ask for less, or for whole ", need.resource));
  }
  const DeviceState& most = *std::ranges::max(candidates, {}, [](const DeviceState* state) {
    return std::pair(state->Remaining().memory_gib, state->OpenToSlices().ok());
  });
  const Capacity free = most.Remaining();
  const Request asked = need.Covering(largest);
  Request available = {Mebibytes::FromGib(free.memory_gib)};
  if (asked.core_percent) available.core_percent = free.core_percent;
  // Where sizes do not explain the refusal, the device's own reason does.
  const bool sizes_explain =
      most.OpenToSlices().ok() &&
      (asked.memory > available.memory || asked.core_percent > available.core_percent);
  return Refuse(Refusal::kNoRoom,
                absl::StrCat(need.device ? "the chosen device does not have " : "no device has ",
                             Describe(asked), " free (most: ", Describe(available), " on ",
                             most.device().id.str(), sizes_explain ? "" : "; ",
                             sizes_explain ? "" : PlanOn(most, need).status().message(), ")"));
}

// Best fit, largest slice first. It backtracks, because an owner's first slice can take the only
// room that its second would fit.
class Packer {
 public:
  Packer(NodeState& node_state, std::span<const Need> needs)
      : node_state_(node_state), needs_(needs), order_(needs.size()), slices_(needs.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](size_t i) { return needs[i].Memory(); });
  }

  absl::StatusOr<std::vector<Slice>> PackFor(const AllocationRequest& request) {
    if (Pack(0)) return std::move(slices_);
    if (needs_.size() == 1) return refusal_;
    return Refuse(
        RefusalOf(refusal_).value_or(Refusal::kNoRoom),
        absl::StrCat("the ", request.OwnerKind(), "'s ", needs_.size(),
                     " slices are placed together, and for one of them: ", refusal_.message()));
  }

 private:
  bool Pack(size_t depth) {
    if (depth == order_.size()) return true;
    const Need& need = needs_[order_[depth]];
    const std::vector<DeviceState*> candidates = Candidates(node_state_, need);
    for (DeviceState* state : candidates) {
      absl::StatusOr<Slice> slice = PlanOn(*state, need);
      if (!slice.ok()) continue;
      slices_[order_[depth]] = *std::move(slice);
      state->usage->slices.push_back(&slices_[order_[depth]]);
      if (Pack(depth + 1)) return true;
      state->usage->slices.pop_back();
      if (--backtracks_left_ < 0) break;
    }
    if (refusal_.ok()) refusal_ = ExplainRefusal(candidates, need);
    return false;
  }

  NodeState& node_state_;
  std::span<const Need> needs_;
  std::vector<size_t> order_;
  std::vector<Slice> slices_;
  absl::Status refusal_;
  int backtracks_left_ = 1000;
};

absl::Status TakeWholeDevices(NodeState& node_state, const Reservations& reservations,
                              const AllocationRequest& request) {
  for (const ContainerRequest& container : request.containers) {
    for (const DeviceId& id : container.whole) {
      DeviceState* state = node_state.Find(id);
      // The id alone counts: the resource may have been renamed after the pod was admitted.
      if (state == nullptr) {
        return Refuse(Refusal::kNoSuchDevice,
                      absl::StrCat("this node has no ", container.resource, " device ", id.str()));
      }
      if (state->whole_owner == &request.owner) continue;
      // A pod that another plugin started is already on its device, fit for service or not.
      const auto heir = reservations.inherited.find(id);
      if (heir == reservations.inherited.end() || heir->second != request.owner.uid ||
          state->whole_owner != nullptr) {
        if (const absl::Status open = state->OpenWhole(); !open.ok()) {
          return Refuse(Refusal::kNoRoom,
                        absl::StrCat("waiting for a whole device: ", open.message()));
        }
      }
      state->whole_owner = &request.owner;
    }
  }
  return absl::OkStatus();
}

// The node with nothing held, partitioned, cordoned or unhealthy.
Snapshot MakeEmptyNode(const Snapshot& snapshot) {
  Snapshot empty;
  for (const auto& [backend, scanned] : snapshot.backends) {
    auto cleared = std::make_shared<BackendDevices>(*scanned);
    for (Device& device : cleared->devices) {
      device.health = {};
      device.partitions.clear();
    }
    empty.backends[backend] = std::move(cleared);
  }
  return empty;
}

// Why no wait would help, or OK if one might.
absl::Status CheckFitsEmptyNode(const Snapshot& snapshot, const AllocationRequest& request,
                                std::span<const Need> needs) {
  const Snapshot empty = MakeEmptyNode(snapshot);
  NodeState node_state(empty, request);
  // While none of its devices can be sliced, too little is known of what a need could get.
  const auto has_open_device = [&](const Need& need) {
    return std::ranges::any_of(Candidates(node_state, need),
                               [](const DeviceState* state) { return state->OpenToSlices().ok(); });
  };
  if (!std::ranges::all_of(needs, has_open_device)) return absl::OkStatus();
  TakeWholeDevices(node_state, {}, request).IgnoreError();
  return Packer(node_state, needs).PackFor(request).status();
}

// A pod keeps the room that is reserved for it on a device whose resource has been renamed.
std::vector<Need> NeedsAfterRenames(const Snapshot& snapshot, const AllocationRequest& request) {
  std::vector<Need> needs = NeedsOf(request);
  const Grant* room = snapshot.RoomOf(request.owner.uid);
  if (room == nullptr || NeedsOf(room->request) != needs) return needs;
  for (size_t i = 0; i < needs.size(); ++i) {
    if (const auto found = snapshot.Find(room->slices[i].device); found.ok()) {
      needs[i].resource = found->device->resource;
    }
  }
  return needs;
}

absl::StatusOr<std::vector<Slice>> PlaceSlices(const Snapshot& snapshot, NodeState& node_state,
                                               const AllocationRequest& request) {
  const std::vector<Need> needs = NeedsAfterRenames(snapshot, request);
  absl::StatusOr<std::vector<Slice>> slices = Packer(node_state, needs).PackFor(request);
  if (RefusalOf(slices.status()) != Refusal::kNoRoom) return slices;
  if (const absl::Status never = CheckFitsEmptyNode(snapshot, request, needs); !never.ok()) {
    return Refuse(Refusal::kNeverFits,
                  absl::StrCat(never.message(), "; that is with the node empty, so ask for less"));
  }
  return Refuse(Refusal::kNoRoom,
                absl::StrCat(slices.status().message(), "; waiting for a slice to end"));
}

// A kubelet that has lost its checkpoint leaves out the containers that are running.
Grant Renewed(const Grant& held, const AllocationRequest& request) {
  Grant grant = {request, held.slices, held.addresses};
  for (const ContainerRequest& container : held.request.containers) {
    if (!container.slice &&
        std::ranges::count(request.containers, container.name, &ContainerRequest::name) == 0) {
      grant.request.containers.push_back(container);
    }
  }
  return grant;
}

}  // namespace

absl::StatusOr<Grant> Place(const Snapshot& snapshot, const AllocationRequest& request,
                            const Turn& turn) {
  const Grant* held = snapshot.GrantOf(request.owner.uid);
  if (held != nullptr && request.front_end == FrontEnd::kDra) {
    if (held->request == request) return *held;
    return Refuse(Refusal::kConflict, "the claim still holds an earlier allocation");
  }
  NodeState node_state(snapshot, request);
  for (const auto& [id, uid] : snapshot.reservations.allocated) {
    DeviceState* state = node_state.Find(id);
    if (state == nullptr || state->usage->slices.empty() || !turn.overtaken.contains(uid)) continue;
    state->allocated = false;
    state->drains = true;
  }
  for (const DeviceId& id : turn.nominated) {
    if (DeviceState* state = node_state.Find(id))
      state->barred = "is being cleared for a pod of higher priority";
  }
  RETURN_IF_ERROR(TakeWholeDevices(node_state, snapshot.reservations, request));

  Grant grant = held != nullptr ? Renewed(*held, request) : Grant{request};
  if (grant.slices.empty()) {
    ASSIGN_OR_RETURN(grant.slices, PlaceSlices(snapshot, node_state, request));
  } else if (NeedsOf(held->request) != NeedsOf(request)) {
    return Refuse(Refusal::kConflict,
                  "the pod asks for other slices than it holds; delete it and create it again");
  }
  const auto locate = [&](const DeviceId& id) {
    if (const DeviceState* state = node_state.Find(id))
      grant.addresses[id] = state->device().pci_address;
  };
  for (const ContainerRequest& container : request.containers)
    std::ranges::for_each(container.whole, locate);
  std::ranges::for_each(grant.slices, locate, &Slice::device);
  return grant;
}

}  // namespace accelslice
