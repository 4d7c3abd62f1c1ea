// Why a pod waits. Pure.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "daemon/kubectl/fleet.h"
#include "daemon/kubectl/pod_progress.h"

namespace accelslice {

// Printable lines, of which the first is the verdict. `reports` are of the pod's node, or of all
// nodes if it has none. Without them, it says what Kubernetes knows.
std::string ExplainPod(const PodProgress& pod, const absl::StatusOr<NodeReports>& reports);

}  // namespace accelslice
