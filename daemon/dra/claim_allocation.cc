#include "daemon/dra/claim_allocation.h"

#include <algorithm>
#include <map>

#include "daemon/dra/pool_entries.h"
#include "daemon/ledger/refusal.h"
#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice {
namespace {

struct Choice {
  const DeviceState* state = nullptr;
  PoolEntry entry;
};

absl::StatusOr<Choice> FindChoice(NodeState& node_state, const std::string& name) {
  for (const DeviceState& state : node_state.devices()) {
    if (!name.starts_with(PoolNameOf(state.device().id))) continue;
    for (PoolEntry& entry : PoolEntries::Of(state, /*sliced=*/true).list) {
      if (entry.name == name) return Choice{&state, std::move(entry)};
    }
  }
  return Refuse(Refusal::kNoSuchDevice,
                absl::StrCat("this node offers no device ", Excerpt(name), " now"));
}

// What the scheduler has booked, which on a device without shares is only what the claim states.
int64_t AmountOf(const AllocationResult& result, const char* capacity, int64_t otherwise) {
  if (result.consumed.contains(capacity)) return result.consumed.at(capacity);
  return result.requested.contains(capacity) ? result.requested.at(capacity) : otherwise;
}

absl::Status CheckForm(const AllocationResult& result) {
  if (result.admin_access) {
    return absl::InvalidArgumentError(
        "adminAccess is not served; remove it, and read the devices' use from the metrics");
  }
  for (const auto& [name, amount] : result.requested) {
    if (name == kMemoryCapacity || name == kCoresCapacity) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("capacity.requests may state `memory` and `cores`, but not ", Excerpt(name)));
  }
  if (!result.requested.contains(kMemoryCapacity) && result.requested.contains(kCoresCapacity) &&
      result.requested.at(kCoresCapacity) < 100) {
    return absl::InvalidArgumentError(
        "`cores` alone would take all the memory; add `memory` to capacity.requests, or leave out "
        "both for a whole device");
  }
  return absl::OkStatus();
}

absl::StatusOr<Request> ReadAmounts(const AllocationResult& result, const Device& device,
                                    const Offer& offer) {
  const auto room = static_cast<int64_t>(offer.memory.bytes());
  const int64_t bytes = AmountOf(result, kMemoryCapacity, room);
  const int64_t cores = AmountOf(result, kCoresCapacity, offer.core_percent);
  if (!offer.free_form) {
    if (bytes >= room || !offer.name.empty()) {
      return Request{offer.memory, offer.core_percent, offer.shape};
    }
    return absl::InvalidArgumentError(
        absl::StrCat(device.id.str(),
                     " is no longer sliced as it was when the claim was allocated; delete the pod "
                     "and the claim, and create them again"));
  }
  Request request{.memory = Mebibytes::FromBytes(bytes), .shape = offer.shape};
  if (bytes > room || bytes <= 0 || request.memory == Mebibytes() || cores < 0 ||
      cores > offer.core_percent) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the allocation has ", bytes, " bytes and ", cores, "% of the cores, but ", device.id.str(),
        " offers ", Describe(Request{offer.memory, offer.core_percent})));
  }
  if (offer.free_form->exclusive_cores && bytes < room &&
      (cores == 0 || !result.requested.contains(kCoresCapacity))) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a slice of ", device.model,
        " has cores of its own, and `memory` alone would take them all; add `cores: ",
        std::max<int64_t>(
            1, 100 * request.memory.count() / Mebibytes::FromGib(device.nominal_gib).count()),
        "` to capacity.requests, or leave out both for a whole device"));
  }
  if (cores > 0) request.core_percent = static_cast<int>(cores);
  return request;
}

absl::Status AddContainer(NodeState& node_state, const AllocationResult& result,
                          const std::string& name, std::vector<ContainerRequest>& containers) {
  RETURN_IF_ERROR(CheckForm(result));
  ASSIGN_OR_RETURN(const Choice choice, FindChoice(node_state, result.device));
  const Device& device = choice.state->device();
  ASSIGN_OR_RETURN(const Request request, ReadAmounts(result, device, choice.entry.offer));
  ContainerRequest container{.name = name, .resource = device.resource};
  if (choice.entry.may_go_whole && request.memory == choice.entry.offer.memory &&
      request.core_percent.value_or(100) == 100) {
    container.whole = {device.id};
  } else {
    container.slice = std::ranges::count_if(
        containers, [](const ContainerRequest& earlier) { return earlier.slice.has_value(); });
    container.request = request;
    container.device = device.id;
  }
  containers.push_back(std::move(container));
  return absl::OkStatus();
}

// The whole devices of one request are sure to go to one container.
absl::Status CheckGroups(NodeState& node_state, const AllocationRequest& request) {
  std::map<std::pair<std::string, const Planner*>, std::vector<const Device*>> groups;
  for (const ContainerRequest& container : request.containers) {
    for (const DeviceId& id : container.whole) {
      const DeviceState& state = *node_state.Find(id);
      groups[{container.name, state.planner}].push_back(&state.device());
    }
  }
  for (const auto& [key, devices] : groups) {
    if (const absl::Status usable = key.second->CheckGroup(devices); !usable.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "request ", Excerpt(key.first), ": ", usable.message(),
          "; write one request for each group, each with the constraint `matchAttribute: ",
          kDraDriver, "/linkGroup`"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<AllocationRequest> ReadAllocation(const Snapshot& snapshot,
                                                 const ClaimObject& claim) {
  NodeState node_state(snapshot);
  AllocationRequest request{.owner = claim.claim, .front_end = FrontEnd::kDra};
  for (const AllocationResult& result : claim.results) {
    const std::string name = result.request.substr(0, result.request.find('/'));
    const absl::Status added = AddContainer(node_state, result, name, request.containers);
    // A refusal keeps its type only as it is.
    if (RefusalOf(added)) return added;
    RETURN_IF_ERROR(Annotate(added, "request " + Excerpt(name)));
  }
  RETURN_IF_ERROR(CheckGroups(node_state, request));
  return request;
}

}  // namespace accelslice
