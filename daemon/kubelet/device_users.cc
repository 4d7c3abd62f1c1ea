#include "daemon/kubelet/device_users.h"

#include <algorithm>

#include "daemon/kubelet/claim_users.h"

namespace accelslice {
namespace {

void Add(ObjectReference pod, const PodsByUid& pods, std::vector<ObjectReference>& list) {
  if (const auto watched = pods.find(pod.uid); watched != pods.end()) {
    pod.name_space = watched->second.pod.name_space;
    pod.name = watched->second.pod.name;
  }
  if (!pod.name.empty() && std::ranges::count(list, pod) == 0) list.push_back(std::move(pod));
}

// A pod names its claim, and so cannot tell one that lingers from the one that has replaced it.
bool HasNamesake(const ObjectReference& claim, const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.records->grants, [&](const auto& entry) {
    const AllocationRequest& other = entry.second->request;
    return other.front_end == FrontEnd::kDra && other.owner.uid != claim.uid &&
           other.owner.Describe() == claim.Describe();
  });
}

}  // namespace

std::vector<ObjectReference> PodsOn(const DeviceId& id, const Snapshot& snapshot,
                                    const PodsByUid& pods) {
  std::vector<ObjectReference> users;
  for (const auto& [uid, grant] : snapshot.records->grants) {
    if (!grant->addresses.contains(id)) continue;
    const AllocationRequest& request = grant->request;
    if (request.front_end != FrontEnd::kDra) {
      Add(request.owner, pods, users);
      continue;
    }
    if (HasNamesake(request.owner, snapshot)) continue;
    for (const ContainerRequest& part : request.containers) {
      const bool is_on_it = part.slice ? grant->slices[*part.slice].device == id
                                       : std::ranges::count(part.whole, id) > 0;
      if (!is_on_it) continue;
      for (const ClaimUser& user : UsersOf(pods, request.owner, part.name))
        Add(user.pod, pods, users);
    }
  }
  const auto inherited = snapshot.reservations.inherited.find(id);
  if (inherited != snapshot.reservations.inherited.end()) Add({inherited->second}, pods, users);
  return users;
}

std::vector<ObjectReference> PodsOf(const Grant& grant, const PodsByUid& pods) {
  std::vector<ObjectReference> users;
  if (grant.request.front_end == FrontEnd::kDra) {
    for (const ClaimUser& user : UsersOf(pods, grant.request.owner)) Add(user.pod, pods, users);
  } else {
    Add(grant.request.owner, pods, users);
  }
  return users;
}

}  // namespace accelslice
