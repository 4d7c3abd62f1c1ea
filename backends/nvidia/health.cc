#include "backends/nvidia/health.h"

#include <utility>

namespace accelslice::nvidia {
namespace {

constexpr std::pair<uint64_t, const char*> kSeriousXids[] = {
    {48, "a double-bit ECC error"},
    {64, "a memory row could not be remapped"},
    {74, "an NVLink error"},
    {79, "the card fell off the bus"},
    {95, "an uncontained memory error"},
    {109, "a context switch timed out"},
    {119, "the firmware did not answer"},
    {120, "a firmware error"},
    {140, "an unrecovered ECC error"},
};

// Empty if the driver asks for nothing, or is too old to say.
std::string NeededRecovery(const Nvml& nvml, Handle card) {
  constexpr const char* kActions[] = {"",
                                      "a reset",
                                      "a reboot of the node",
                                      "its peer-to-peer traffic to end",
                                      "its work to end, and a reset",
                                      "its IMEX domain to be recovered",
                                      "a reset of its bus",
                                      "a reboot of the system"};
  FieldValue action = {.field = kRecoveryActionField};
  if (!nvml.Call(kGetFields, card, 1, &action).ok() || action.code != 0) return "";
  if (action.value < std::size(kActions)) return kActions[action.value];
  return absl::StrCat("recovery action ", action.value);
}

bool IsOutOfSpareRows(const Nvml& nvml, Handle card) {
  uint32_t unread[3] = {};
  uint32_t failed = 0;
  return nvml.Call(kGetRemappedRows, card, &unread[0], &unread[1], &unread[2], &failed).ok() &&
         failed != 0;
}

// Empty if it answers, and the driver has nothing to ask for.
std::string WhyAwaitingReset(const Nvml& nvml, Handle card) {
  if (const absl::Status answer = nvml.Get(kGetMemory, card).status();
      absl::IsUnavailable(answer)) {
    return std::string(answer.message());
  }
  const std::string recovery = NeededRecovery(nvml, card);
  return recovery.empty() ? "" : "the driver says that it needs " + recovery;
}

}  // namespace

void HealthRecord::NoteXid(uint64_t xid, Clock::time_point now) {
  for (const auto& [number, meaning] : kSeriousXids) {
    if (number == xid) xid_ = {absl::StrCat("Xid ", xid, " (", meaning, ")"), now};
  }
}

Health HealthRecord::Check(const Nvml& nvml, Handle card, Clock::time_point now) {
  const std::string fault = WhyAwaitingReset(nvml, card);
  const bool awaited_reset = std::exchange(awaits_reset_, !fault.empty());
  if (awaits_reset_) return Health::Unhealthy(xid_ ? fault + ", after " + xid_->text : fault);
  if (xid_ && (awaited_reset || now - xid_->time >= kQuietTime)) xid_.reset();
  if (xid_) return Health::Unhealthy("it has reported " + xid_->text);
  if (IsOutOfSpareRows(nvml, card)) {
    return Health::Unhealthy("a failed memory row could not be remapped; replace the card");
  }
  return {};
}

}  // namespace accelslice::nvidia
