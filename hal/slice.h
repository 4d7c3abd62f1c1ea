// What a container asks of a device, and what that becomes. Plain values.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "hal/attributes.h"
#include "hal/device.h"
#include "hal/mebibytes.h"

namespace accelslice {

struct Request {
  // Nominal: a quarter of a device's nominal size is a quarter of the device.
  Mebibytes memory;
  // Empty asks for the same fraction of the cores as of the memory.
  std::optional<int> core_percent;
  // One of the device's Planner::Shapes, where the requester has chosen it; else empty.
  std::string shape;

  bool operator==(const Request&) const = default;
};

// What holds a limit. Only hardware holds against a hostile workload.
enum class Enforcement { kNone, kLibrary, kRuntime, kHardware };

struct Slice {
  DeviceId device;
  Mebibytes memory;
  int core_percent = 0;
  Enforcement memory_enforcement = Enforcement::kNone;
  Enforcement core_enforcement = Enforcement::kNone;
  // The entry of Device::partitions that the slice needs; empty if the hardware stays as it is.
  // Slices may share one: it is made for the first and destroyed after the last. The name must
  // tell shapes apart, because a partition found under it after a crash is taken to be the slice's.
  std::string partition;
  Attributes attributes;

  bool operator==(const Slice&) const = default;
};

absl::string_view Name(Enforcement enforcement);

// "16 GiB" or "1500 MiB".
std::string Describe(Mebibytes memory);
// "16 GiB and 25% of the cores".
std::string Describe(const Request& request);

}  // namespace accelslice
