// The step of a container runtime that turns device-plugin replies into a container's edits.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/device_plugin.pb.h"
#include "tests/sim/kubelet/pod.h"

namespace accelslice::sim {

// Applies the replies, then the CDI devices that they name. Fails, as a runtime does, unless each
// name is defined by exactly one spec file in `cdi_dir`, with at least one edit.
absl::StatusOr<ContainerView> CreateContainer(
    const std::vector<v1beta1::ContainerAllocateResponse>& replies, const std::string& cdi_dir);

}  // namespace accelslice::sim
