// The last lines of the log, which is a record of changes. Thread-safe.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"

namespace accelslice {

struct LogEntry {
  absl::Time time;
  std::string level;
  std::string message;
};

// At most 50, oldest first.
std::vector<LogEntry> RecentLog();

}  // namespace accelslice
