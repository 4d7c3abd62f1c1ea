// The kubelet's pod-resources API, which knows pods by name and the order of their containers. It
// answers with too little for a while after a restart, so absence from it proves nothing.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace accelslice {

struct ListedPod {
  struct Container {
    std::string name;
    std::map<std::string, std::vector<std::string>> ids;  // By resource; sorted.
  };

  std::string name_space;
  std::string name;
  // Sidecars, then app containers. Ordinary init containers are not listed.
  std::vector<Container> containers;
};

// Makes one List call on a connection of its own, so no caller waits for another. The call also
// makes the kubelet forget the pods that have ended. kResourceExhausted is its rate limit.
absl::StatusOr<std::vector<ListedPod>> ListPodResources(const std::string& socket);

// The resources for which the kubelet has taken in a list with a healthy id.
absl::StatusOr<std::set<std::string>> AllocatableResources(const std::string& socket);

}  // namespace accelslice
