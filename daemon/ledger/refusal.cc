#include "daemon/ledger/refusal.h"

#include <algorithm>
#include <array>

#include "absl/strings/cord.h"

namespace accelslice {
namespace {

constexpr absl::string_view kPayload = "accelslice.io/refusal";
// In the order of Refusal.
constexpr std::array kCodes = {absl::StatusCode::kResourceExhausted,
                               absl::StatusCode::kInvalidArgument, absl::StatusCode::kUnavailable,
                               absl::StatusCode::kFailedPrecondition};

}  // namespace

absl::Status Refuse(Refusal refusal, absl::string_view message) {
  absl::Status status(kCodes.at(static_cast<size_t>(refusal)), message);
  status.SetPayload(kPayload, {});
  return status;
}

std::optional<Refusal> RefusalOf(const absl::Status& status) {
  if (!status.GetPayload(kPayload)) return std::nullopt;
  return static_cast<Refusal>(std::ranges::find(kCodes, status.code()) - kCodes.begin());
}

bool LacksRoom(const absl::Status& status) {
  const std::optional<Refusal> refusal = RefusalOf(status);
  return refusal == Refusal::kNoRoom || refusal == Refusal::kNeverFits;
}

}  // namespace accelslice
