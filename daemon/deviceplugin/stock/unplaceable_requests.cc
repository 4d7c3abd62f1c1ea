#include "daemon/deviceplugin/stock/unplaceable_requests.h"

#include <algorithm>

#include "daemon/ledger/node_state.h"
#include "daemon/ledger/placement.h"
#include "daemon/ledger/refusal.h"

namespace accelslice {
namespace {

// The scheduler adds up the containers that run together, and takes the larger of that sum and any
// init container. The last to name a slice is one of the former.
Capacity AsScheduled(const AllocationRequest& request, const std::string& resource) {
  Capacity largest;
  std::map<size_t, Capacity> by_slice;
  for (const ContainerRequest& container : request.containers) {
    if (container.resource != resource) continue;
    const Capacity asked = {container.request.memory.NearestGib(),
                            container.request.core_percent.value_or(0)};
    largest = {std::max(largest.memory_gib, asked.memory_gib),
               std::max(largest.core_percent, asked.core_percent)};
    by_slice[*container.slice] = asked;
  }
  Capacity sum;
  for (const auto& [slice, asked] : by_slice) {
    sum = {sum.memory_gib + asked.memory_gib, sum.core_percent + asked.core_percent};
  }
  return {std::max(sum.memory_gib, largest.memory_gib),
          std::max(sum.core_percent, largest.core_percent)};
}

// Whether some container asks for more cores than any device has free.
bool LacksCores(const AllocationRequest& request, const std::string& resource,
                NodeState& node_state) {
  int most = 0;
  for (const DeviceState& state : node_state.devices()) {
    if (state.device().resource == resource) most = std::max(most, state.Remaining().core_percent);
  }
  return std::ranges::any_of(request.containers, [&](const ContainerRequest& container) {
    return container.resource == resource && container.request.core_percent > most;
  });
}

// The request's slices of one resource, without what tells one pod from another.
AllocationRequest SizesOf(const AllocationRequest& request, const std::string& resource) {
  AllocationRequest sizes;
  std::map<size_t, size_t> renumbered;
  for (const ContainerRequest& container : request.containers) {
    if (!container.slice || container.resource != resource) continue;
    const size_t slice = renumbered.try_emplace(*container.slice, renumbered.size()).first->second;
    sizes.containers.push_back(
        {.resource = resource, .slice = slice, .request = container.request});
  }
  return sizes;
}

}  // namespace

void UnplaceableRequests::Add(const AllocationRequest& request, TimePoint now) {
  const MutexLock lock(mutex_);
  for (const ContainerRequest& container : request.containers) {
    if (!container.slice) continue;
    AllocationRequest sizes = SizesOf(request, container.resource);
    std::erase_if(entries_, [&](const Entry& entry) { return entry.sizes == sizes; });
    entries_.push_back({std::move(sizes), now});
  }
}

bool UnplaceableRequests::Expire(TimePoint now) {
  const MutexLock lock(mutex_);
  return std::erase_if(entries_,
                       [&](const Entry& entry) { return now >= entry.added + kLifetime; }) > 0;
}

void UnplaceableRequests::Limit(const Snapshot& snapshot, std::map<std::string, Capacity>& free) {
  const MutexLock lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) {
    return !LacksRoom(Place(snapshot, entry.sizes).status());
  });
  if (entries_.empty()) return;

  NodeState node_state(snapshot, FrontEnd::kDevicePlugin);
  for (const auto& [request, added] : entries_) {
    const std::string& resource = request.containers.front().resource;
    const auto room = free.find(resource);
    if (room == free.end()) continue;
    const Capacity asked = AsScheduled(request, resource);
    // Limit only what the pod is short of, so that pods of other proportions still come.
    if (LacksCores(request, resource, node_state)) {
      room->second.core_percent = std::min(room->second.core_percent, asked.core_percent - 1);
    } else {
      room->second.memory_gib = std::min(room->second.memory_gib, asked.memory_gib - 1);
    }
  }
}

}  // namespace accelslice
