// Claims, and the pods that use them as a watch shows those.
#pragma once

#include <string>
#include <vector>

#include "daemon/kube/api.h"
#include "tests/unit/daemon/ledger/rig.h"

namespace accelslice {

// The claim ml/NAME, with a slice of `device` for each size, under the requests c0, c1 and so on.
inline AllocationRequest SlicesClaim(const std::string& name, const DeviceId& device,
                                     const std::vector<int>& gibs) {
  std::vector<ContainerRequest> results;
  for (const int gib : gibs) results.push_back(Sliced(gib));
  AllocationRequest request = ClaimOf(name, device, std::move(results));
  request.owner = {name + "-uid", "ml", name};
  return request;
}

inline PodObject::Container Using(const std::string& name, const std::string& claim,
                                  const std::string& request = "") {
  return {.name = name, .claims = {{claim, request}}};
}

// Each is younger than those before it, and has its name for a UID.
inline PodObject& AddPod(PodsByUid& pods, const std::string& name,
                         std::vector<PodObject::Container> containers) {
  PodObject& object = pods[name];
  object.pod = {name, "ml", name};
  object.containers = std::move(containers);
  object.created = absl::FromUnixSeconds(std::ssize(pods));
  return object;
}

}  // namespace accelslice
