// Reads the scheduler's choice from a pod's annotations. A pod's author can write those too, so a
// choice must be of this node's devices and within the container's limits. Pure.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "daemon/deviceplugin/hami/hami_pools.h"
#include "daemon/kube/api.h"
#include "daemon/kubelet/checkpoint.h"

namespace accelslice {

// Adds to `request` what was chosen for each of `assignments`, which are the pod's for the pool's
// resource.
absl::Status AddChosen(const PodObject& pod, const HamiPool& pool,
                       std::span<const Assignment> assignments, AllocationRequest& request);

}  // namespace accelslice
