// Decides when a fall in the node's resources may reach the kubelet. Not thread-safe.
//
// The scheduler learns of a fall late, and meanwhile sends pods that fail admission in a tight
// loop. So a fall waits for a lull in allocations; then the patcher tells the scheduler; then, once
// the pods already on their way have had time to arrive, the kubelet's list shrinks.
#pragma once

#include <future>
#include <map>
#include <string>

#include "daemon/base/clock.h"
#include "daemon/deviceplugin/node_status_patcher.h"

namespace accelslice {

class AllocatableDebouncer {
 public:
  using Amounts = std::map<std::string, int>;

  // `patcher` is null where there is no API access.
  explicit AllocatableDebouncer(NodeStatusPatcher* patcher) : patcher_(patcher) {}

  // Whether the resources in `falls` must keep their sizes for now.
  bool Holds(const Amounts& falls, TimePoint last_allocation, TimePoint now);
  // Call after each round of publishing, with the amounts that the kubelet has been told.
  void Published(const Amounts& amounts, TimePoint now);

  // When to go through both again, even if nothing changes.
  TimePoint next_run() const { return std::min(hold_until_, next_reminder_); }

 private:
  NodeStatusPatcher* const patcher_;
  TimePoint hold_until_ = kNever;
  TimePoint hold_limit_ = kNever;

  Amounts announced_;
  std::shared_future<void> announcement_;
  TimePoint announced_at_;

  Amounts published_;
  Amounts reminders_;
  TimePoint next_reminder_ = kNever;
};

}  // namespace accelslice
