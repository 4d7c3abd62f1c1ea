// Time. Code that decides by the time is given a Clock or a `now`, so that a test can move it. Only
// the deadline of a real system call reads SteadyClock itself.
#pragma once

#include <chrono>
#include <thread>

namespace accelslice {

using SteadyClock = std::chrono::steady_clock;
using TimePoint = SteadyClock::time_point;
using Duration = SteadyClock::duration;

inline constexpr TimePoint kNever = TimePoint::max();

// The real clock, which tests override. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual TimePoint Now() const { return SteadyClock::now(); }
  virtual void SleepFor(Duration duration) { std::this_thread::sleep_for(duration); }
};

// The time from `now` to `deadline`, as poll(2) takes it.
inline int PollTimeout(TimePoint deadline, TimePoint now = SteadyClock::now()) {
  if (deadline == kNever) return -1;
  if (deadline <= now) return 0;
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(deadline - now).count());
}

}  // namespace accelslice
