#include "daemon/ledger/ledger.h"

#include <algorithm>
#include <tuple>

#include "daemon/ledger/access.h"
#include "daemon/ledger/placement.h"
#include "daemon/system/log.h"
#include "hal/status.h"

namespace accelslice {
namespace {

bool SameButForReadings(const Device& a, const Device& b) {
  const auto fields = [](const Device& device) {
    // A new field fails to compile here, instead of going unnoticed.
    const auto& [id, backend, model, driver, resource, form, address, numa_node, peers, memory, gib,
                 cores, nodes, unsliceable, health, readings, carvings, attributes] = device;
    return std::tie(id, backend, model, driver, resource, form, address, numa_node, peers, memory,
                    gib, cores, nodes, unsliceable, health, carvings, attributes);
  };
  return fields(a) == fields(b);
}

bool AnyGrantNeeds(const Records& records, const Slice& leftover) {
  return std::ranges::any_of(records.grants, [&](const auto& entry) {
    return std::ranges::any_of(entry.second->slices, [&](const Slice& slice) {
      return slice.device == leftover.device && slice.carving == leftover.carving;
    });
  });
}

bool LacksCarving(const Snapshot& snapshot, const Grant& grant) {
  return std::ranges::any_of(grant.slices, [&](const Slice& slice) {
    const absl::StatusOr<Snapshot::Found> found = snapshot.Find(slice.device);
    return found.ok() && !slice.carving.empty() && !found->device->carvings.contains(slice.carving);
  });
}

std::vector<std::string> BackendsOf(const Snapshot& snapshot, const Claim& claim) {
  std::vector<std::string> backends;
  for (const auto& [backend, fleet] : snapshot.fleets) {
    if (std::ranges::find_first_of(fleet->devices, claim.holders, {}, &Device::resource,
                                   &Holder::resource) != fleet->devices.end()) {
      backends.push_back(backend);
    }
  }
  return backends;
}

void LogGrant(absl::string_view verb, const Grant& grant) {
  const std::string pod = grant.claim.pod.Describe();
  for (const Holder& holder : grant.claim.holders) {
    for (const DeviceId& id : holder.whole) {
      Log(LogLevel::kInfo, verb, " ", id.str(), ", whole: pod ", pod, ", container ",
          holder.container);
    }
    if (!holder.slice) continue;
    const Slice& slice = grant.slices[*holder.slice];
    Log(LogLevel::kInfo, verb, " ", slice.device.str(), ", ", slice.memory.count(), " MiB and ",
        slice.core_percent, "%: pod ", pod, ", container ", holder.container);
  }
}

}  // namespace

Ledger::Ledger(Records records, Store& store, Hardware& hardware, Specs& specs)
    : hardware_(hardware),
      store_(store),
      specs_(specs),
      snapshot_(std::make_shared<Snapshot>(
          Snapshot{.records = std::make_shared<Records>(std::move(records))})) {}

std::shared_ptr<const Snapshot> Ledger::snapshot() const {
  const MutexLock lock(mutex_);
  return snapshot_;
}

void Ledger::Subscribe(std::function<void()> listener) {
  listeners_.push_back(std::move(listener));
}

void Ledger::Observe(std::shared_ptr<const Fleet> fleet) {
  Publish([&](Snapshot& next) {
    std::shared_ptr<const Fleet>& known = next.fleets[fleet->backend];
    if (!known || !std::ranges::equal(known->devices, fleet->devices, SameButForReadings)) {
      ++next.hardware_version;
    }
    known = std::move(fleet);
  });
}

void Ledger::Promise(Promises promises) {
  if (promises == snapshot()->promises) return;
  Publish([&](Snapshot& next) { next.promises = std::move(promises); });
}

absl::StatusOr<std::vector<DeviceId>> Ledger::Cordon(const std::string& name,
                                                     const std::optional<std::string>& reason) {
  const MutexLock lock(write_mutex_);
  ASSIGN_OR_RETURN(const std::vector<DeviceId> ids, snapshot()->Named(name));
  RETURN_IF_ERROR(Commit([&](Records& records) {
    for (const DeviceId& id : ids) {
      records.cordons.erase(id);
      if (reason) records.cordons[id] = *reason;
    }
  }));
  for (const DeviceId& id : ids) {
    Log(LogLevel::kInfo, id.str(), reason ? " is cordoned: " : " is uncordoned",
        reason.value_or(""));
  }
  return ids;
}

void Ledger::Reshape(const std::string& backend,
                     const std::function<void(const std::set<DeviceId>&)>& change) {
  const MutexLock turn(TurnOf(backend));
  change(snapshot()->HeldDevices());
}

absl::StatusOr<bool> Ledger::Admit(const Claim& claim) {
  const Turns turns = TakeTurns(claim);
  const Grant* held = turns.snapshot->GrantOf(claim.pod.uid);
  if (held == nullptr || held->claim != claim) {
    ASSIGN_OR_RETURN(const Grant grant, Place(*turns.snapshot, claim));
    RETURN_IF_ERROR(Record(grant));
    if (held == nullptr) RETURN_IF_ERROR(CarveNew(grant));
    LogGrant("granted", grant);
  }
  return Remake(claim.pod.uid);
}

absl::Status Ledger::Repair() {
  absl::Status first_failure;
  const std::shared_ptr<const Snapshot> now = snapshot();
  for (const auto& [uid, grant] : now->records->grants) {
    const Turns turns = TakeTurns(grant->claim);
    const absl::Status status = Remake(uid).status();
    // A device that is absent, or not scanned yet, is repaired when it appears.
    if (absl::IsNotFound(status)) continue;
    first_failure.Update(Annotate(status, grant->claim.pod.Describe()));
  }
  return first_failure;
}

absl::Status Ledger::End(const std::string& pod_uid) {
  const std::shared_ptr<const Snapshot> before = snapshot();
  const Grant* grant = before->GrantOf(pod_uid);
  if (grant == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(Drop(pod_uid, SIZE_MAX));
  LogGrant("released", *grant);
  return absl::OkStatus();
}

absl::Status Ledger::DestroyLeftovers() {
  absl::Status first_failure;
  const std::shared_ptr<const Snapshot> now = snapshot();
  for (const Slice& leftover : now->records->leftovers) {
    first_failure.Update(
        Annotate(Destroy(leftover), absl::StrCat(leftover.carving, " of ", leftover.device.str())));
  }
  return first_failure;
}

Ledger::Turns Ledger::TakeTurns(const Claim& claim) {
  while (true) {
    const std::vector<std::string> backends = BackendsOf(*snapshot(), claim);
    Turns turns;
    for (const std::string& backend : backends) turns.locks.emplace_back(TurnOf(backend));
    turns.snapshot = snapshot();
    // A backend's devices may have appeared while we waited.
    if (BackendsOf(*turns.snapshot, claim) == backends) return turns;
  }
}

Mutex& Ledger::TurnOf(const std::string& backend) {
  const MutexLock lock(mutex_);
  return turns_[backend];
}

absl::Status Ledger::Record(const Grant& grant) {
  const MutexLock lock(write_mutex_);
  const std::string& uid = grant.claim.pod.uid;
  const std::shared_ptr<const Snapshot> now = snapshot();
  if (const Grant* held = now->GrantOf(uid)) RETURN_IF_ERROR(RemoveSpecs(*held));
  return Commit([&](Records& records) { records.grants[uid] = std::make_shared<Grant>(grant); });
}

absl::Status Ledger::CarveNew(const Grant& grant) {
  for (size_t i = 0; i < grant.slices.size(); ++i) {
    const absl::Status status = Carve(grant.slices[i]);
    if (status.ok()) continue;
    // No container has started, so the pod is free to try elsewhere.
    RETURN_IF_ERROR(Drop(grant.claim.pod.uid, absl::IsAlreadyExists(status) ? i : i + 1));
    return status;
  }
  return absl::OkStatus();
}

absl::Status Ledger::Carve(const Slice& slice) {
  if (slice.carving.empty()) return absl::OkStatus();
  const std::shared_ptr<const Snapshot> now = snapshot();
  ASSIGN_OR_RETURN(const Snapshot::Found found, now->Find(slice.device));
  return Annotate(hardware_.Carve(found.device->backend, slice),
                  absl::StrCat("cannot make ", slice.carving, " on ", slice.device.str()));
}

absl::StatusOr<bool> Ledger::Remake(const std::string& pod_uid) {
  const std::shared_ptr<const Snapshot> now = snapshot();
  if (const Grant* grant = now->GrantOf(pod_uid)) {
    if (LacksCarving(*now, *grant)) {
      // A save that failed may still have taken the grant off the disk.
      const MutexLock lock(write_mutex_);
      RETURN_IF_ERROR(store_.Save(*snapshot()->records));
    }
    for (const Slice& slice : grant->slices) RETURN_IF_ERROR(Carve(slice));
  }
  return WriteSpecs(pod_uid);
}

absl::StatusOr<bool> Ledger::WriteSpecs(const std::string& pod_uid) {
  const MutexLock lock(write_mutex_);
  const std::shared_ptr<const Snapshot> now = snapshot();
  const Grant* grant = now->GrantOf(pod_uid);
  if (grant == nullptr) return absl::NotFoundError("the pod has ended");
  bool wrote_any = false;
  for (const Holder& holder : grant->claim.holders) {
    if (holder.cdi_names.empty()) continue;
    ASSIGN_OR_RETURN(const ContainerEdits edits,
                     holder.slice ? SliceAccess(*now, grant->slices[*holder.slice])
                                  : WholeAccess(*now, holder.whole));
    ASSIGN_OR_RETURN(const bool wrote, specs_.Write(*grant, holder, edits));
    wrote_any |= wrote;
  }
  return wrote_any;
}

absl::Status Ledger::RemoveSpecs(const Grant& grant) {
  for (const Holder& holder : grant.claim.holders) {
    if (!holder.cdi_names.empty()) RETURN_IF_ERROR(specs_.Remove(holder));
  }
  return absl::OkStatus();
}

absl::Status Ledger::Drop(const std::string& pod_uid, size_t carved) {
  const MutexLock lock(write_mutex_);
  const std::shared_ptr<const Snapshot> now = snapshot();
  const Grant* grant = now->GrantOf(pod_uid);
  if (grant == nullptr) return absl::OkStatus();
  // The specs go first: without them, no container can start on what is about to be reused.
  RETURN_IF_ERROR(RemoveSpecs(*grant));
  return Commit([&](Records& records) {
    records.grants.erase(pod_uid);
    for (size_t i = 0; i < std::min(carved, grant->slices.size()); ++i) {
      if (!grant->slices[i].carving.empty()) records.leftovers.push_back(grant->slices[i]);
    }
  });
}

absl::Status Ledger::Destroy(const Slice& leftover) {
  const std::shared_ptr<const Snapshot> before = snapshot();
  ASSIGN_OR_RETURN(const Snapshot::Found found, before->Find(leftover.device));
  const MutexLock turn(TurnOf(found.device->backend));
  if (!AnyGrantNeeds(*snapshot()->records, leftover)) {
    RETURN_IF_ERROR(hardware_.Release(found.device->backend, leftover));
  }
  const MutexLock lock(write_mutex_);
  return Commit([&](Records& records) { std::erase(records.leftovers, leftover); });
}

absl::Status Ledger::Commit(const std::function<void(Records&)>& edit) {
  auto records = std::make_shared<Records>(*snapshot()->records);
  edit(*records);
  RETURN_IF_ERROR(store_.Save(*records));
  Publish([&](Snapshot& next) { next.records = std::move(records); });
  return absl::OkStatus();
}

void Ledger::Publish(const std::function<void(Snapshot&)>& edit) {
  {
    const MutexLock lock(mutex_);
    auto next = std::make_shared<Snapshot>(*snapshot_);
    edit(*next);
    const std::shared_ptr<const Snapshot> before = std::exchange(snapshot_, next);
    if (next->hardware_version == before->hardware_version && next->records == before->records &&
        next->promises == before->promises) {
      return;
    }
  }
  for (const auto& listener : listeners_) listener();
}

}  // namespace accelslice
