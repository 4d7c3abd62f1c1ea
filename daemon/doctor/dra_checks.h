// The doctor's checks of what DRA needs, and of who waits. None changes the node or the cluster.
#pragma once

#include <string>

#include "daemon/doctor/finding.h"
#include "daemon/kube/resource_api.h"
#include "proto/status.pb.h"

namespace accelslice {

Findings CheckPluginRegistry(const std::string& directory);
// The rights, by reading and by dry runs, and the feature gates.
Findings CheckDraAccess(Api& api, ResourceApi& resources);
// For credentials that could not be read.
Findings ExplainNoAccess(const absl::Status& cause);
// What the findings of CheckRuntimes mean for claims.
Findings CheckCdiForDra(const Findings& runtimes);

// One for each pod or claim that waits, by a running daemon's status.
Findings CheckWaiting(const api::Status& status);

}  // namespace accelslice
