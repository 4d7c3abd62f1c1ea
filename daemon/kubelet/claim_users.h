// Which containers use a ResourceClaim. The ledger does not store that, since the kubelet tells a
// driver nothing of the second pod on a claim. Pure.
#pragma once

#include <string>
#include <vector>

#include "daemon/kube/api.h"

namespace accelslice {

struct ClaimUser {
  bool operator==(const ClaimUser&) const = default;

  ObjectReference pod;
  std::string container;
};

// The containers of unfinished pods that have the claim's `request`, or any of its requests if that
// is empty. Older pods come first, and in a pod the init containers last. So the first changes as
// seldom as can be.
std::vector<ClaimUser> UsersOf(const PodsByUid& pods, const ObjectReference& claim,
                               absl::string_view request = "");

}  // namespace accelslice
