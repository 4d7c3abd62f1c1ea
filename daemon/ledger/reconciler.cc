#include "daemon/ledger/reconciler.h"

#include <algorithm>

#include "hal/status.h"

namespace accelslice {
namespace {

constexpr std::chrono::seconds kRetryDelay(1);

}  // namespace

Reconciler::Reconciler(Loop& loop, std::string backend, Ledger& ledger, Problems& problems)
    : backend_(std::move(backend)),
      ledger_(ledger),
      problems_(problems),
      task_(loop.Add({.name = "reconciling " + backend_, .may_block = true},
                     std::bind_front(&Reconciler::RunOnce, this))) {
  ledger.Subscribe([this] {
    const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
    if (snapshot->hardware_version != restored_version_ ||
        std::ranges::any_of(snapshot->records->leftovers,
                            [this](const Slice& slice) { return IsOurs(slice.device); })) {
      task_.Wake();
    }
  });
}

TimePoint Reconciler::RunOnce(TimePoint now) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  if (!snapshot->backends.contains(backend_)) return kNever;
  if (snapshot->hardware_version != restored_version_) UpdateClaimsSpecs(*snapshot);
  const absl::Status destroyed = DestroyLeftovers(*snapshot->records);
  problems_.Report(backend_ + ": destroying released slices", destroyed);
  if (snapshot->hardware_version != restored_version_) {
    const absl::Status restored = RestoreGrants(*snapshot->records);
    problems_.Report(backend_ + ": restoring slices", restored);
    if (!restored.ok()) return now + kRetryDelay;
    restored_version_ = snapshot->hardware_version;
  }
  return destroyed.ok() ? kNever : now + kRetryDelay;
}

// This comes before any call of a driver, which may hang or fail. RestoreGrants reports the errors.
void Reconciler::UpdateClaimsSpecs(const Snapshot& snapshot) {
  for (const auto& [uid, grant] : snapshot.GrantsOf(FrontEnd::kDra)) {
    if (IsOurs(*grant) && task_.Continue()) ledger_.WriteSpecs(uid).IgnoreError();
  }
}

absl::Status Reconciler::DestroyLeftovers(const Records& records) {
  absl::Status first_failure;
  for (const Slice& leftover : records.leftovers) {
    if (!IsOurs(leftover.device) || !task_.Continue()) continue;
    first_failure.Update(Annotate(ledger_.DestroyLeftover(leftover),
                                  absl::StrCat(leftover.partition, " of ", leftover.device.str())));
  }
  return first_failure;
}

absl::Status Reconciler::RestoreGrants(const Records& records) {
  absl::Status first_failure;
  for (const auto& [uid, grant] : records.grants) {
    if (!IsOurs(*grant) || !task_.Continue()) continue;
    const absl::Status status = ledger_.Restore(uid);
    // A device that is absent, or not scanned yet, is restored when it appears.
    if (!absl::IsNotFound(status))
      first_failure.Update(Annotate(status, grant->request.owner.Describe()));
  }
  return first_failure;
}

bool Reconciler::IsOurs(const DeviceId& id) const { return id.str().starts_with(backend_ + "-"); }

bool Reconciler::IsOurs(const Grant& grant) const {
  return std::ranges::any_of(grant.addresses,
                             [this](const auto& entry) { return IsOurs(entry.first); });
}

}  // namespace accelslice
