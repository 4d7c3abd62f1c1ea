#include "daemon/deviceplugin/allocatable_debouncer.h"

#include <algorithm>

namespace accelslice {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

constexpr auto kLull = 2s;
// A node that is never quiet still tells the truth this often.
constexpr auto kLongestHold = 30s;
// For the scheduler to see an announcement, and for an API server that is slow to take it.
constexpr auto kGrace = 250ms;
constexpr auto kLongestGrace = 3s;

}  // namespace

bool AllocatableDebouncer::Holds(const Amounts& falls, TimePoint last_allocation, TimePoint now) {
  hold_until_ = kNever;
  hold_limit_ = falls.empty() ? kNever : std::min(hold_limit_, now + kLongestHold);
  const TimePoint lull = std::min(last_allocation + kLull, hold_limit_);
  if (falls.empty() || now < lull) {
    announced_.clear();
    if (!falls.empty()) hold_until_ = lull;
    return !falls.empty();
  }
  if (patcher_ == nullptr) return false;

  if (falls != announced_) {
    if (announced_.empty()) announced_at_ = now;
    announced_ = falls;
    announcement_ = patcher_->Announce(falls);
  }
  const bool heard = announcement_.wait_for(0s) == std::future_status::ready;
  if (now >= announced_at_ + (heard ? kGrace : kLongestGrace)) return false;
  hold_until_ = now + kGrace;
  return true;
}

void AllocatableDebouncer::Published(const Amounts& amounts, TimePoint now) {
  bool fell = false;
  for (const auto& [resource, amount] : amounts) {
    const auto before = published_.find(resource);
    const bool falls = before != published_.end() && amount < before->second;
    if (falls || reminders_.contains(resource)) reminders_[resource] = amount;
    fell |= falls;
  }
  published_ = amounts;
  if (fell) {
    announced_.clear();
    hold_limit_ = kNever;
  }
  // The kubelet may just have reported the old amounts over ours, or be about to. So they are
  // announced once as the list shrinks, and once more a second later.
  if (patcher_ == nullptr || (!fell && now < next_reminder_)) return;
  patcher_->Announce(reminders_);
  next_reminder_ = fell ? now + 1s : kNever;
  if (!fell) reminders_.clear();
}

}  // namespace accelslice
