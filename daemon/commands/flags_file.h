// The file in which a daemon leaves its flags, for the commands that are run beside it.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace accelslice {

// It ends with the daemon's pod or at a reboot, and outlasts a daemon that has stopped or crashed.
inline constexpr char kUsualFlagsFile[] = "/run/accelslice/flags";

using FlagValues = std::map<std::string, std::string>;  // By name, such as "--host-root".

absl::Status WriteFlagsFile(const std::string& path, const FlagValues& values);
absl::StatusOr<FlagValues> ReadFlagsFile(const std::string& path);

}  // namespace accelslice
