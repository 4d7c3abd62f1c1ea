#include "daemon/status/grant_events.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "daemon/kubelet/device_users.h"

namespace accelslice {
namespace {

// A grant is recorded before its partitions are made, and is undone if that fails.
bool IsInPlace(const Grant& grant, const Snapshot& snapshot) {
  const auto is_found = [&](const auto& entry) { return snapshot.Find(entry.first).ok(); };
  const auto is_made = [&](const Slice& slice) {
    const absl::StatusOr<Snapshot::Found> found = snapshot.Find(slice.device);
    return found.ok() &&
           (slice.partition.empty() || found->device->partitions.contains(slice.partition));
  };
  return std::ranges::all_of(grant.addresses, is_found) &&
         std::ranges::all_of(grant.slices, is_made);
}

std::string Describe(const Grant& grant, const Snapshot& snapshot) {
  const auto name = [&](const DeviceId& id) {
    const absl::StatusOr<Snapshot::Found> found = snapshot.Find(id);
    return found.ok() ? absl::StrCat(id.str(), " (", found->device->model, ")") : id.str();
  };
  const AllocationRequest& request = grant.request;
  std::vector<std::string> clauses;
  for (const ContainerRequest& part : request.containers) {
    std::vector<std::string> shares;
    shares.reserve(part.whole.size() + 1);
    for (const DeviceId& id : part.whole) shares.push_back("the whole of " + name(id));
    if (part.slice) {
      const Slice& slice = grant.slices[*part.slice];
      const std::string cores = slice.core_percent == 0
                                    ? "shared cores"
                                    : absl::StrCat(slice.core_percent, "% of the cores");
      shares.push_back(
          absl::StrCat(slice.memory.count(), " MiB and ", cores, " of ", name(slice.device)));
    }
    const std::string user =
        request.front_end == FrontEnd::kDra
            ? absl::StrCat("request ", part.name, " of claim ", request.owner.name)
            : "container " + part.name;
    clauses.push_back(absl::StrCat(user, " has ", absl::StrJoin(shares, ", ")));
  }
  return absl::StrJoin(clauses, "; ");
}

}  // namespace

GrantEvents::GrantEvents(const Snapshot& at_start) {
  for (const auto& [uid, grant] : at_start.records->grants) earlier_owners_.insert(uid);
}

std::vector<Event> GrantEvents::Update(const Snapshot& snapshot, const PodsByUid& pods) {
  const auto has_ended = [&](const std::string& uid) { return snapshot.GrantOf(uid) == nullptr; };
  std::erase_if(earlier_owners_, has_ended);
  std::erase_if(told_, [&](const auto& entry) {
    const auto& [owner, pod] = entry.first;
    return has_ended(owner) || (owner != pod && !pods.empty() && !pods.contains(pod));
  });

  std::vector<Event> events;
  for (const auto& [uid, grant] : snapshot.records->grants) {
    if (!IsInPlace(*grant, snapshot)) continue;
    const std::string message = Describe(*grant, snapshot);
    for (const ObjectReference& pod : PodsOf(*grant, pods)) {
      const auto [told, is_first] = told_.try_emplace({uid, pod.uid});
      if (std::exchange(told->second, message) == message) continue;
      // A new pod can join an earlier claim.
      const bool joins = pod.uid != uid && pods.contains(pod.uid) && pods.at(pod.uid).pending;
      if (is_first && earlier_owners_.contains(uid) && !joins) continue;
      events.push_back({pod, "DeviceGranted", message, Event::Type::kNormal});
    }
  }
  return events;
}

}  // namespace accelslice
