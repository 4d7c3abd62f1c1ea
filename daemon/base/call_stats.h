// How many calls of each kind were answered, how many with an error, and how fast. Thread-safe.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"

namespace accelslice {

class CallStats {
 public:
  static constexpr std::array kBoundsSeconds = {0.0001, 0.001, 0.01, 0.1, 0.5, 1.0, 5.0, 30.0};

  struct Totals {
    int64_t errors = 0;
    double seconds = 0;
    // The calls that took no longer than each bound and longer than the one before, then the rest.
    std::array<int64_t, kBoundsSeconds.size() + 1> buckets = {};
  };

  // `method` is a literal.
  void Record(absl::string_view method, TimePoint started, bool ok) {
    const double seconds = std::chrono::duration<double>(SteadyClock::now() - started).count();
    const MutexLock lock(mutex_);
    Totals& totals = methods_[method];
    totals.errors += ok ? 0 : 1;
    totals.seconds += seconds;
    ++totals.buckets[std::ranges::lower_bound(kBoundsSeconds, seconds) - kBoundsSeconds.begin()];
  }

  std::map<absl::string_view, Totals> ByMethod() const {
    const MutexLock lock(mutex_);
    return methods_;
  }

 private:
  mutable Mutex mutex_;
  std::map<absl::string_view, Totals> methods_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
