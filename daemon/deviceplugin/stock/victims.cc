#include "daemon/deviceplugin/stock/victims.h"

#include <algorithm>
#include <climits>
#include <tuple>
#include <vector>

namespace accelslice {
namespace {

struct Holder {
  std::string uid;
  int priority = 0;
  int64_t memory_mib = 0;
};

using Cost = std::tuple<int, size_t, int64_t>;

Cost CostOf(std::span<const Holder> victims) {
  int top_priority = INT_MIN;
  int64_t memory_mib = 0;
  for (const Holder& victim : victims) {
    top_priority = std::max(top_priority, victim.priority);
    memory_mib += victim.memory_mib;
  }
  return {top_priority, victims.size(), memory_mib};
}

std::set<std::string> UidsOf(std::span<const Holder> holders) {
  std::set<std::string> uids;
  for (const Holder& holder : holders) uids.insert(holder.uid);
  return uids;
}

// The sets of devices on each of which room could be made.
std::vector<std::set<DeviceId>> Places(const Snapshot& snapshot, const AllocationRequest& request) {
  std::set<DeviceId> whole;
  for (const ContainerRequest& container : request.containers)
    whole.insert(container.whole.begin(), container.whole.end());
  std::vector<std::set<DeviceId>> places = {whole};
  for (const DeviceId& id : snapshot.HeldDevices()) places.push_back({id});
  return places;
}

std::vector<Holder> HoldersOn(const Snapshot& snapshot, const std::set<DeviceId>& devices,
                              const std::map<std::string, int>& candidates) {
  std::vector<Holder> holders;
  for (const auto& [uid, priority] : candidates) {
    const Grant* grant = snapshot.RoomOf(uid);
    const auto is_there = [&](const auto& entry) { return devices.contains(entry.first); };
    if (grant == nullptr || std::ranges::none_of(grant->addresses, is_there)) continue;
    Holder holder = {uid, priority};
    for (const Slice& slice : grant->slices) holder.memory_mib += slice.memory.count();
    for (const ContainerRequest& container : grant->request.containers) {
      for (const DeviceId& id : container.whole) {
        if (const auto found = snapshot.Find(id); found.ok())
          holder.memory_mib += found->device->memory.count();
      }
    }
    holders.push_back(std::move(holder));
  }
  return holders;
}

}  // namespace

Snapshot WithoutOwners(const Snapshot& snapshot, const std::set<std::string>& uids) {
  return snapshot.WithoutPods(
      [&](const Grant& grant) { return uids.contains(grant.request.owner.uid); });
}

std::set<std::string> ChooseVictims(const Snapshot& snapshot, const AllocationRequest& request,
                                    const Turn& turn,
                                    const std::map<std::string, int>& candidates) {
  const auto suffice = [&](std::span<const Holder> victims) {
    return Place(WithoutOwners(snapshot, UidsOf(victims)), request, turn).ok();
  };
  std::vector<Holder> best;
  for (const std::set<DeviceId>& devices : Places(snapshot, request)) {
    const std::vector<Holder> holders = HoldersOn(snapshot, devices, candidates);
    if (holders.empty() || !suffice(holders)) continue;
    // As the scheduler does, take all and then spare each that is not needed, the most important
    // first. Sparing the small first leaves few victims, and sparing the large leaves small ones.
    for (const int size_order : {1, -1}) {
      std::vector<Holder> victims = holders;
      std::ranges::stable_sort(victims, {}, [&](const Holder& holder) {
        return std::pair(-int64_t{holder.priority}, size_order * holder.memory_mib);
      });
      for (ptrdiff_t i = 0; i < std::ssize(victims);) {
        std::vector<Holder> others = victims;
        others.erase(others.begin() + i);
        if (suffice(others)) {
          victims = std::move(others);
        } else {
          ++i;
        }
      }
      if (best.empty() || CostOf(victims) < CostOf(best)) best = std::move(victims);
    }
  }
  return UidsOf(best);
}

}  // namespace accelslice
