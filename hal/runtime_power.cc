#include "hal/runtime_power.h"

#include <string>

namespace accelslice {
namespace {

// A card is left alone for this much longer than it needs to fall asleep, unless it needs so long
// that a fault would go unnoticed.
constexpr std::chrono::seconds kMargin{1};
constexpr std::chrono::milliseconds kLongestDelay = std::chrono::minutes(1);

}  // namespace

bool IsAsleep(const HostRoot& root, const PciAddress& card) {
  const std::string state = root.Read(card.SysfsPath("power/runtime_status")).value_or("");
  return state == "suspending" || state == "suspended" || state == "resuming";
}

bool IsFallingAsleep(const HostRoot& root, const PciAddress& card, std::chrono::nanoseconds idle) {
  if (root.Read(card.SysfsPath("power/control")).value_or("") != "auto") return false;
  // A negative delay forbids sleep.
  const std::chrono::milliseconds delay(
      root.ReadNumber(card.SysfsPath("power/autosuspend_delay_ms")).value_or(-1));
  return delay.count() >= 0 && delay <= kLongestDelay && idle < delay + kMargin;
}

}  // namespace accelslice
