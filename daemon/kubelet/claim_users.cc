#include "daemon/kubelet/claim_users.h"

#include <algorithm>

namespace accelslice {

std::vector<ClaimUser> UsersOf(const PodsByUid& pods, const ObjectReference& claim,
                               absl::string_view request) {
  const auto matches = [&](const PodObject::ClaimUse& use) {
    return use.claim == claim.name &&
           (use.request.empty() || request.empty() || use.request == request);
  };
  std::vector<const PodObject*> candidates;
  for (const auto& [uid, object] : pods) {
    if (!object.finished && object.Uses(claim)) candidates.push_back(&object);
  }
  std::ranges::stable_sort(candidates, {}, &PodObject::created);

  using enum PodObject::Container::Kind;
  std::vector<ClaimUser> users;
  for (const PodObject* object : candidates) {
    for (const auto kind : {kApp, kSidecar, kInit}) {
      for (const PodObject::Container& container : object->containers) {
        if (container.kind == kind && std::ranges::any_of(container.claims, matches))
          users.push_back({object->pod, container.name});
      }
    }
  }
  return users;
}

}  // namespace accelslice
