// Notes which of the host's paths the drivers ask for, in this process and in its workers.
#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "hal/files.h"
#include "hal/host_root.h"

namespace accelslice::selftest {

// The log is a file in memory, which workers find through the environment.
class PathLog {
 public:
  // Call before any thread starts.
  static absl::StatusOr<PathLog> Start();

  // Adds to the log that this process or its parent has started. Null if there is none.
  static HostRoot::Observer Observer();

  absl::StatusOr<std::set<std::string>> Read() const;

 private:
  explicit PathLog(FileDescriptor file) : file_(std::move(file)) {}

  FileDescriptor file_;
};

}  // namespace accelslice::selftest
