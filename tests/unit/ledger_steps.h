// What the garbage collector and the reconcilers ask of the ledger, for tests that choose the
// moment.
#pragma once

#include <memory>
#include <string>

#include "daemon/ledger/ledger.h"

namespace accelslice {

inline absl::Status ReleaseNow(Ledger& ledger, const std::string& owner_uid) {
  return ledger.Release(owner_uid, ledger.snapshot()->generation);
}

inline absl::Status DestroyLeftovers(Ledger& ledger) {
  const std::shared_ptr<const Records> records = ledger.snapshot()->records;
  absl::Status first_failure;
  for (const Slice& leftover : records->leftovers) {
    first_failure.Update(ledger.DestroyLeftover(leftover));
  }
  return first_failure;
}

inline absl::Status RestoreGrants(Ledger& ledger) {
  const std::shared_ptr<const Records> records = ledger.snapshot()->records;
  absl::Status first_failure;
  for (const auto& [uid, grant] : records->grants) first_failure.Update(ledger.Restore(uid));
  return first_failure;
}

}  // namespace accelslice
