// Waiting for another process, which gives nothing to block on.
#pragma once

#include <chrono>
#include <thread>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "daemon/base/clock.h"

namespace accelslice::sim {

// Polls until `condition` holds. The deadline only ends a wait that has failed, so it is far
// longer than a busy machine needs.
template <typename Condition>
absl::Status Await(absl::string_view what, Condition condition) {
  const TimePoint start = SteadyClock::now();
  while (!condition()) {
    const Duration waited = SteadyClock::now() - start;
    if (waited > std::chrono::seconds(30)) {
      return absl::DeadlineExceededError(absl::StrCat("gave up waiting for ", what));
    }
    // Short waits are timed closely, and long ones cost little.
    std::this_thread::sleep_for(std::chrono::milliseconds(1) + waited / 20);
  }
  return absl::OkStatus();
}

}  // namespace accelslice::sim
