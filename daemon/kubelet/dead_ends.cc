#include "daemon/kubelet/dead_ends.h"

#include <algorithm>

#include "daemon/ledger/occupancy.h"
#include "daemon/ledger/placement.h"

namespace accelslice {
namespace {

// The scheduler adds up the containers that run together, and takes the larger of that sum and any
// init container. The last to name a slice is one of the former.
Capacity AsScheduled(const Claim& claim, const std::string& resource) {
  Capacity largest;
  std::map<size_t, Capacity> owners;
  for (const Holder& holder : claim.holders) {
    if (holder.resource != resource) continue;
    const Capacity asked = {holder.request.memory.NearestGib(),
                            holder.request.core_percent.value_or(0)};
    largest = {std::max(largest.memory_gib, asked.memory_gib),
               std::max(largest.core_percent, asked.core_percent)};
    owners[*holder.slice] = asked;
  }
  Capacity sum;
  for (const auto& [slice, asked] : owners) {
    sum = {sum.memory_gib + asked.memory_gib, sum.core_percent + asked.core_percent};
  }
  return {std::max(sum.memory_gib, largest.memory_gib),
          std::max(sum.core_percent, largest.core_percent)};
}

// Whether some container asks for more cores than any device has free.
bool LacksCores(const Claim& claim, const std::string& resource, Occupancy& occupancy) {
  int most = 0;
  for (const Occupied& occupied : occupancy.devices()) {
    if (occupied.device().resource == resource)
      most = std::max(most, occupied.Remaining().core_percent);
  }
  return std::ranges::any_of(claim.holders, [&](const Holder& holder) {
    return holder.resource == resource && holder.request.core_percent > most;
  });
}

// The claim's slices of one resource, without what tells one pod from another.
Claim SizesOf(const Claim& claim, const std::string& resource) {
  Claim sizes;
  std::map<size_t, size_t> renumbered;
  for (const Holder& holder : claim.holders) {
    if (!holder.slice || holder.resource != resource) continue;
    const size_t slice = renumbered.try_emplace(*holder.slice, renumbered.size()).first->second;
    sizes.holders.push_back({.resource = resource, .slice = slice, .request = holder.request});
  }
  return sizes;
}

}  // namespace

void DeadEnds::Add(const Claim& claim) {
  const MutexLock lock(mutex_);
  for (const Holder& holder : claim.holders) {
    if (!holder.slice) continue;
    Claim sizes = SizesOf(claim, holder.resource);
    if (std::ranges::count(claims_, sizes) == 0) claims_.push_back(std::move(sizes));
  }
}

void DeadEnds::Limit(const Snapshot& snapshot, std::map<std::string, Capacity>& free) {
  const MutexLock lock(mutex_);
  std::erase_if(claims_, [&](const Claim& claim) { return Place(snapshot, claim).ok(); });
  if (claims_.empty()) return;

  Occupancy occupancy(snapshot);
  for (const Claim& claim : claims_) {
    const std::string& resource = claim.holders.front().resource;
    const auto room = free.find(resource);
    if (room == free.end()) continue;
    const Capacity asked = AsScheduled(claim, resource);
    // Limit only what the pod is short of, so that pods of other proportions still come.
    if (LacksCores(claim, resource, occupancy)) {
      room->second.core_percent = std::min(room->second.core_percent, asked.core_percent - 1);
    } else {
      room->second.memory_gib = std::min(room->second.memory_gib, asked.memory_gib - 1);
    }
  }
}

}  // namespace accelslice
