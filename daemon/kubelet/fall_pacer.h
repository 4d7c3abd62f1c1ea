// Decides when a fall in the node's resources may reach the kubelet. Not thread-safe.
//
// The scheduler learns of a fall late, and meanwhile sends pods that fail admission in a tight
// loop. So a fall waits for a lull in allocations; then the herald tells the scheduler; then, once
// the pods already on their way have had time to arrive, the kubelet's list shrinks.
#pragma once

#include <future>
#include <map>
#include <string>

#include "daemon/kubelet/herald.h"
#include "daemon/system/alarm.h"

namespace accelslice {

class FallPacer {
 public:
  using Amounts = std::map<std::string, int>;

  // `herald` is null where there is no API access.
  explicit FallPacer(Herald* herald) : herald_(herald) {}

  // Whether the resources in `falls` must keep their sizes for now.
  bool Holds(const Amounts& falls, Clock::time_point last_allocation, Clock::time_point now);
  // Call after each round of publishing, with the amounts that the kubelet has been told.
  void Published(const Amounts& amounts, Clock::time_point now);

  // When to go through both again, even if nothing changes.
  Clock::time_point next_look() const { return std::min(hold_until_, next_reminder_); }

 private:
  Herald* const herald_;
  Clock::time_point hold_until_ = Alarm::kNever;
  Clock::time_point hold_limit_ = Alarm::kNever;

  Amounts announced_;
  std::shared_future<void> announcement_;
  Clock::time_point announced_at_;

  Amounts published_;
  Amounts reminders_;
  Clock::time_point next_reminder_ = Alarm::kNever;
};

}  // namespace accelslice
