// Unix sockets that have a path.
#pragma once

#include <sys/un.h>

#include <string>

#include "absl/status/statusor.h"

namespace accelslice {

// Fails if `path` does not fit.
absl::StatusOr<sockaddr_un> UnixAddress(const std::string& path);

// OK if a process has a socket at `path`, and kUnavailable if only the file is left. That process
// notices nothing.
absl::Status CheckSocketLives(const std::string& path);

}  // namespace accelslice
