#include "daemon/base/problems.h"

#include "daemon/base/log.h"

namespace accelslice {

void Problems::Report(const std::string& task, const absl::Status& outcome) {
  const MutexLock lock(mutex_);
  if (outcome.ok()) {
    if (causes_.erase(task) > 0) Log(LogLevel::kInfo, task, ": works again");
    return;
  }
  std::string& cause = causes_[task];
  if (cause == outcome.message()) return;
  cause = std::string(outcome.message());
  Log(LogLevel::kWarning, task, ": ", cause);
}

std::vector<std::string> Problems::List() const {
  const MutexLock lock(mutex_);
  std::vector<std::string> lines;
  lines.reserve(causes_.size());
  for (const auto& [task, cause] : causes_) lines.push_back(absl::StrCat(task, ": ", cause));
  return lines;
}

}  // namespace accelslice
