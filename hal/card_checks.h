// The checks that every Driver makes, so that all vendors word a fault alike.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "hal/device.h"
#include "hal/host_root.h"
#include "hal/slice.h"

namespace accelslice {

// Which of the kernel's `drivers` has the function. The error calls it "the <noun> at <address>".
absl::StatusOr<std::string> BoundDriver(const HostRoot& root, const PciAddress& address,
                                        absl::string_view noun,
                                        std::span<const char* const> drivers);

// Unhealthy if one of the device's nodes is missing.
Health CheckNodes(const HostRoot& root, const Device& device);

// For CreatePartition and DestroyPartition, when the device can have no such partition.
absl::Status UnknownPartition(const Device& device, const Slice& slice);

}  // namespace accelslice
