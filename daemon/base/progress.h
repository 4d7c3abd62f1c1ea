// Tells work that is stuck from work that is slow, for /healthz.
#pragma once

#include <chrono>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "daemon/base/clock.h"

namespace accelslice {

// For work that waits for no driver and no peer: a save, a lock, or a task on the loop's thread.
inline constexpr std::chrono::seconds kStuckAfter{30};

// `since` is when `work` last made progress, or kNever while it is not under way.
inline absl::Status CheckNotStuck(absl::string_view work, TimePoint since, TimePoint now,
                                  std::chrono::seconds limit = kStuckAfter) {
  if (since >= now - limit) return absl::OkStatus();
  return absl::DeadlineExceededError(
      absl::StrCat(work, " has been stuck for over ", limit.count(), " seconds"));
}

}  // namespace accelslice
