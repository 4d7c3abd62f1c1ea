#include "daemon/kubelet/fall_pacer.h"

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

bool FallPacer::Holds(const Amounts& falls, Clock::time_point last_allocation,
                      Clock::time_point now) {
  hold_until_ = Alarm::kNever;
  hold_limit_ = falls.empty() ? Alarm::kNever : std::min(hold_limit_, now + kLongestHold);
  const Clock::time_point lull = std::min(last_allocation + kLull, hold_limit_);
  if (falls.empty() || now < lull) {
    announced_.clear();
    if (!falls.empty()) hold_until_ = lull;
    return !falls.empty();
  }
  if (herald_ == nullptr) return false;

  if (falls != announced_) {
    if (announced_.empty()) announced_at_ = now;
    announced_ = falls;
    announcement_ = herald_->Announce(falls);
  }
  const bool heard = announcement_.wait_for(0s) == std::future_status::ready;
  if (now >= announced_at_ + (heard ? kGrace : kLongestGrace)) return false;
  hold_until_ = now + kGrace;
  return true;
}

void FallPacer::Published(const Amounts& amounts, Clock::time_point now) {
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
    hold_limit_ = Alarm::kNever;
  }
  // The kubelet may just have reported the old amounts over ours, or be about to. So they are
  // announced once as the list shrinks, and once more a second later.
  if (herald_ == nullptr || (!fell && now < next_reminder_)) return;
  herald_->Announce(reminders_);
  next_reminder_ = fell ? now + 1s : Alarm::kNever;
  if (!fell) reminders_.clear();
}

}  // namespace accelslice
