// What is wrong with the daemon just now, for status. Each problem is logged once when it starts
// and once when it ends, however often it is reported. Thread-safe.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "daemon/base/mutex.h"

namespace accelslice {

class Problems {
 public:
  // Records the outcome of the latest attempt at `task`. OK clears its problem.
  void Report(const std::string& task, const absl::Status& outcome);

  std::vector<std::string> List() const;

 private:
  mutable Mutex mutex_;
  std::map<std::string, std::string> causes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
