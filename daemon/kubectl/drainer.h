// Empties a cordoned device through the Eviction API, as `kubectl drain` does a node. The daemon
// only names UIDs: a pod is evicted if the API server has it on this node under one of them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "daemon/kubectl/node_access.h"

namespace accelslice {

struct DrainOptions {
  bool force = false;  // Also evict pods that no controller would replace.
  Duration timeout{};  // Zero for none.
};

// Returns once nothing holds the devices that an id or a PCI address names. Evicts no pod while one
// of them must stay.
absl::Status DrainDevice(const NodeAccess& node, const std::string& name,
                         const DrainOptions& options);

// Changes nothing. kPermissionDenied if the caller may not evict the devices' pods.
absl::Status CheckMayDrain(Api& api, const std::vector<api::Device>& devices);

}  // namespace accelslice
