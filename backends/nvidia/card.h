// One card, as long as a session with NVML lasts.
#pragma once

#include <optional>

#include "backends/nvidia/mig.h"
#include "backends/nvidia/nvml.h"
#include "hal/device.h"

namespace accelslice::nvidia {

struct Card {
  // Asks for all that stays the same.
  static absl::StatusOr<Card> Read(const HostRoot& root, const Nvml& nvml, uint32_t index);

  // Follows a change of the MIG mode.
  absl::Status ReadMode(const Nvml& nvml);
  Readings Measure(const Nvml& nvml) const;

  Handle handle = nullptr;
  uint32_t minor = 0;
  Device device;             // Without health, readings and partitions.
  std::optional<Mig> mig;    // Empty unless it is in MIG mode.
  bool mig_was_off = false;  // When NVML last told.
};

}  // namespace accelslice::nvidia
