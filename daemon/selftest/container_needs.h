// Checks that the host has what the container runtime will look for.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "hal/container_edits.h"
#include "hal/host_root.h"

namespace accelslice::selftest {

// What was checked, as "3 device nodes, 1 mount and 0 hooks". The error names every fault.
absl::StatusOr<std::string> CheckContainerNeeds(const HostRoot& root, const ContainerEdits& edits);

// "1 mount" or "2 mounts".
std::string Count(size_t count, absl::string_view noun);

}  // namespace accelslice::selftest
