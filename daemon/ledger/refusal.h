// Why a request cannot be placed. A refusal travels as a status, whose message is for the owner's
// author; its type tells it from a failure of the disk or a driver.
#pragma once

#include <optional>

#include "absl/status/status.h"

namespace accelslice {

enum class Refusal {
  kNoRoom,        // It would fit if the devices were empty and in service.
  kNeverFits,     // Not even then.
  kNoSuchDevice,  // The node lacks the device, or has none of the resource.
  kConflict,      // The owner already holds something else.
};

absl::Status Refuse(Refusal refusal, absl::string_view message);
// Empty for success, and for any other error.
std::optional<Refusal> RefusalOf(const absl::Status& status);
// Whether an emptier node, or one with larger devices, would take the request.
bool LacksRoom(const absl::Status& status);

}  // namespace accelslice
