// A clock that moves only when a test moves it, or when the code under test sleeps.
#pragma once

#include <atomic>

#include "daemon/base/clock.h"

namespace accelslice {

class FakeClock : public Clock {
 public:
  TimePoint Now() const override { return TimePoint(Duration(ticks_)); }
  void SleepFor(Duration duration) override { Advance(duration); }
  void Advance(Duration duration) { ticks_ += duration.count(); }

 private:
  std::atomic<Duration::rep> ticks_ = Duration(std::chrono::hours(1)).count();
};

}  // namespace accelslice
