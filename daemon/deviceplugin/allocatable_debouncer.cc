#include "daemon/deviceplugin/allocatable_debouncer.h"

#include <algorithm>
#include <array>
#include <utility>

namespace accelslice {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

constexpr auto kLull = 2s;
// A node that is never quiet still tells the truth this often.
constexpr auto kLongestWaitForLull = 30s;
// For the scheduler to see an announcement, and to bind the pods that it had chosen before.
constexpr auto kGrace = 1s;
// The scheduler's watches come back one by one after an outage, so it may bind pods to a node as it
// was before. This is the longest that client-go backs off.
constexpr auto kGraceAfterOutage = 60s;
constexpr auto kRetryDelay = 1s;
constexpr auto kPoll = 100ms;

// By default the kubelet looks every 10 to 10.4 seconds, and reports if anything has changed. A
// list must not shrink between the look and the report.
bool ReportIsDue(TimePoint last_report, TimePoint now) {
  return std::ranges::any_of(std::array{1, 2, 3}, [&](int looks) {
    return now >= last_report + looks * 10s - 300ms && now < last_report + looks * 10400ms + 1s;
  });
}

}  // namespace

Amounts AllocatableDebouncer::Pace(const Amounts& wanted, const Checkpoint& checkpoint,
                                   TimePoint last_allocation, TimePoint now) {
  Amounts reported = patcher_ == nullptr ? Amounts() : patcher_->Allocatable();
  const bool watched = !reported.empty();
  Amounts falls;
  bool node_agrees = true;
  for (const auto& [resource, amount] : wanted) {
    believed_[resource] = std::max({believed_[resource], reported[resource], amount});
    // An amount that has recovered since it was announced is announced again.
    if (amount < believed_[resource] || announced_.contains(resource)) falls[resource] = amount;
    node_agrees &= reported[resource] <= amount;
  }

  next_run_ = falls.empty() ? kNever : AwaitLull(last_allocation, now);
  early_ |= !announced_.empty();
  if (!falls.empty() && patcher_ != nullptr && (early_ || next_run_ == kNever)) {
    next_run_ = std::min(next_run_, AwaitScheduler(falls, node_agrees, checkpoint, now));
    // Without a watch, we would not know if the kubelet has reported the old amounts meanwhile.
    if (next_run_ == kNever && !watched) patcher_->Announce(falls);
  }
  if (next_run_ == kNever) {
    believed_ = wanted;
    announced_.clear();
    early_ = false;
    lull_limit_ = kNever;
  }
  return believed_;
}

TimePoint AllocatableDebouncer::AwaitLull(TimePoint last_allocation, TimePoint now) {
  lull_limit_ = std::min(lull_limit_, now + kLongestWaitForLull);
  const TimePoint lull = std::min(last_allocation + kLull, lull_limit_);
  return now < lull ? lull : kNever;
}

TimePoint AllocatableDebouncer::AwaitScheduler(const Amounts& falls, bool node_agrees,
                                               const Checkpoint& checkpoint, TimePoint now) {
  const bool answered =
      announcement_.valid() && announcement_.wait_for(0s) == std::future_status::ready;
  const bool agrees = falls == announced_ && answered && announcement_.get() && node_agrees;
  if (!agrees) {
    const bool overwritten = std::exchange(agreed_since_, kNever) != kNever;
    if (falls != announced_ || overwritten || (answered && now >= announced_at_ + kRetryDelay)) {
      announced_ = falls;
      announced_at_ = now;
      announcement_ = patcher_->Announce(falls);
    }
    return now + kPoll;
  }
  agreed_since_ = std::min(agreed_since_, now);
  const TimePoint heard =
      std::max(agreed_since_ + kGrace, patcher_->LastOutage() + kGraceAfterOutage);
  if (now < heard) return heard;
  if (ReportIsDue(patcher_->LastReport(), now)) return now + kPoll;
  const bool arriving =
      std::ranges::any_of(patcher_->ResourcesOfArrivingPods(checkpoint),
                          [&](const std::string& resource) { return falls.contains(resource); });
  return arriving ? now + kGrace : kNever;
}

}  // namespace accelslice
