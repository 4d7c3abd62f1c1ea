#include "daemon/dra/waiting_claims.h"

#include <utility>

#include "absl/time/clock.h"
#include "daemon/base/log.h"

namespace accelslice {
namespace {

// The kubelet asks again within 90 seconds.
constexpr std::chrono::minutes kLongestSilence{5};

}  // namespace

void WaitingClaims::NoteRefusal(const ObjectReference& claim, const absl::Status& reason) {
  {
    const MutexLock lock(mutex_);
    const Entry first = {.waiting = {.claim = claim, .since = absl::Now()}};
    Entry& entry = entries_.try_emplace(claim.uid, first).first->second;
    entry.last_asked = clock_.Now();
    if (std::exchange(entry.waiting.reason, reason) == reason) return;
  }
  Log(LogLevel::kWarning, "claim ", claim.Describe(), " waits: ", reason.message());
}

void WaitingClaims::Forget(const std::string& claim_uid) {
  const MutexLock lock(mutex_);
  entries_.erase(claim_uid);
}

std::vector<WaitingClaim> WaitingClaims::List() {
  const TimePoint oldest = clock_.Now() - kLongestSilence;
  const MutexLock lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.last_asked < oldest; });
  std::vector<WaitingClaim> claims;
  claims.reserve(entries_.size());
  for (const auto& [uid, entry] : entries_) claims.push_back(entry.waiting);
  return claims;
}

}  // namespace accelslice
