#include "daemon/ledger/ledger.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "daemon/base/log.h"
#include "daemon/ledger/claim_specs.h"
#include "daemon/ledger/container_access.h"
#include "daemon/ledger/placement.h"
#include "daemon/ledger/state_format.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr absl::string_view kSuspended = "accelslice has been stopped on this node";

bool SameButForReadings(const Device& a, const Device& b) {
  const auto fields = [](const Device& device) {
    // A new field fails to compile here, instead of going unnoticed.
    const auto& [id, backend, model, driver, resource, form, integrated, address, numa_node, peers,
                 memory, gib, cores, nodes, files, unsliceable, health, readings, by_process,
                 by_partition, partitions, attributes] = device;
    return std::tie(id, backend, model, driver, resource, form, integrated, address, numa_node,
                    peers, memory, gib, cores, nodes, files, unsliceable, health, partitions,
                    attributes);
  };
  return fields(a) == fields(b);
}

bool SameButForReadingsAndProblems(const BackendDevices& a, const BackendDevices& b) {
  return std::ranges::equal(a.devices, b.devices, SameButForReadings) && a.vanished == b.vanished &&
         std::ranges::equal(a.absent, b.absent, SameButForReadings) &&
         a.given_to_dra == b.given_to_dra;
}

bool AnyGrantNeeds(const Records& records, const Slice& leftover) {
  return std::ranges::any_of(records.grants, [&](const auto& entry) {
    return std::ranges::any_of(entry.second->slices, [&](const Slice& slice) {
      return slice.device == leftover.device && slice.partition == leftover.partition;
    });
  });
}

bool LacksPartition(const Snapshot& snapshot, const Grant& grant) {
  return std::ranges::any_of(grant.slices, [&](const Slice& slice) {
    const absl::StatusOr<Snapshot::Found> found = snapshot.Find(slice.device);
    return found.ok() && !slice.partition.empty() &&
           !found->device->partitions.contains(slice.partition);
  });
}

std::set<std::string> BackendsToSlice(const Snapshot& snapshot, const AllocationRequest& request) {
  std::set<std::string> backends;
  for (const ContainerRequest& container : request.containers) {
    if (!container.slice) continue;
    for (const auto& [backend, scanned] : snapshot.backends) {
      if (std::ranges::count(scanned->devices, container.resource, &Device::resource) > 0)
        backends.insert(backend);
    }
  }
  // The devices of its slices may have another resource by now.
  if (const Grant* room = snapshot.RoomOf(request.owner.uid)) {
    for (const Slice& slice : room->slices) {
      if (const auto found = snapshot.Find(slice.device); found.ok())
        backends.insert(found->device->backend);
    }
  }
  return backends;
}

absl::Status Ended() { return absl::NotFoundError("its grant has ended"); }

// A whole state that has only this grant, for its specs to carry.
std::string EncodeAlone(const Grant& grant) {
  const std::string encoded = EncodeGrant(grant);
  return EncodeState(std::array{absl::string_view(encoded)}, {});
}

// A new slice needs no check, since it is placed only on a healthy device.
absl::Status CheckNoneVanished(const Snapshot& snapshot, const AllocationRequest& request) {
  for (const ContainerRequest& container : request.containers) {
    for (const DeviceId& id : container.whole) RETURN_IF_ERROR(snapshot.CheckNotVanished(id));
  }
  if (const Grant* held = snapshot.GrantOf(request.owner.uid)) {
    for (const Slice& slice : held->slices)
      RETURN_IF_ERROR(snapshot.CheckNotVanished(slice.device));
  }
  return absl::OkStatus();
}

void LogGrant(absl::string_view verb, const Grant& grant) {
  const AllocationRequest& request = grant.request;
  for (const ContainerRequest& container : request.containers) {
    const std::string user = absl::StrCat(
        request.OwnerKind(), " ", request.owner.Describe(),
        request.front_end == FrontEnd::kDra ? ", request " : ", container ", container.name);
    for (const DeviceId& id : container.whole)
      Log(LogLevel::kInfo, verb, " ", id.str(), ", whole: ", user);
    if (!container.slice) continue;
    const Slice& slice = grant.slices[*container.slice];
    Log(LogLevel::kInfo, verb, " ", slice.device.str(), ", ", slice.memory.count(), " MiB and ",
        slice.core_percent, "%: ", user);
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

absl::Status Ledger::Reserve(const AllocationRequest& request, const Turn& turn) {
  const MutexLock lock(write_mutex_);
  const std::string& uid = request.owner.uid;
  const std::shared_ptr<const Snapshot> now = snapshot();
  if (now->GrantOf(uid) != nullptr) return absl::OkStatus();
  const absl::StatusOr<Grant> grant = Place(*now, request, turn);
  SetReservedGrant(uid, grant.ok() ? std::make_shared<Grant>(*grant) : nullptr);
  return grant.status();
}

void Ledger::CancelReservation(const std::string& owner_uid) {
  const MutexLock lock(write_mutex_);
  SetReservedGrant(owner_uid, nullptr);
}

absl::Status Ledger::Prepare(const AllocationRequest& request) {
  const BackendLocks locks = LockBackends(request);
  RETURN_IF_ERROR(CheckNoneVanished(*snapshot(), request));
  ASSIGN_OR_RETURN(const Recorded recorded, Record(request, locks));
  RETURN_IF_ERROR(recorded.is_first ? ProvideOrUndo(recorded) : ProvideMissing(*recorded.grant));
  if (recorded.changed) LogGrant("granted", *recorded.grant);
  return absl::OkStatus();
}

absl::Status Ledger::Release(const std::string& owner_uid, uint64_t generation) {
  ASSIGN_OR_RETURN(const std::optional<Grant> ended, Drop(owner_uid, generation, SIZE_MAX));
  if (ended) LogGrant("released", *ended);
  return absl::OkStatus();
}

void Ledger::SetReservationRule(ReservationRule rule) {
  Publish([](Snapshot&) {}, std::move(rule));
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
    if (!reason) HoldBack(id, std::nullopt);
  }
  return ids;
}

void Ledger::SetNodeCordons(NamedCordons cordons) {
  Publish([&](Snapshot& next) { next.node_cordons = std::move(cordons); });
}

void Ledger::HoldBack(const DeviceId& id, const std::optional<std::string>& reason) {
  bool was_held_back = false;
  Publish([&](Snapshot& next) {
    was_held_back = next.held_back.erase(id) > 0;
    if (reason) next.held_back[id] = *reason;
  });
  if (reason) {
    Log(LogLevel::kWarning, id.str(), " is held back: ", *reason);
  } else if (was_held_back) {
    Log(LogLevel::kInfo, id.str(), " is no longer held back");
  }
}

void Ledger::Observe(std::shared_ptr<const BackendDevices> scanned) {
  Publish([&](Snapshot& next) {
    std::shared_ptr<const BackendDevices>& known = next.backends[scanned->backend];
    if (!known || !SameButForReadingsAndProblems(*known, *scanned)) ++next.hardware_version;
    known = std::move(scanned);
  });
}

bool Ledger::Reconfigure(const Backend& backend, const Change& change) {
  const MutexLock backend_lock(BackendLock(backend.name));
  std::set<DeviceId> held;
  {
    const MutexLock lock(write_mutex_);
    const std::shared_ptr<const Snapshot> now = snapshot();
    const auto is_foreign = [&](const std::string& resource) {
      return now->reservations.foreign.contains(resource);
    };
    if (!now->backends.contains(backend.name) &&
        std::ranges::any_of(backend.resources, is_foreign)) {
      return false;
    }
    held = reconfiguring_[backend.name] = now->HeldDevices();
  }
  change(held);
  const MutexLock lock(write_mutex_);
  reconfiguring_.erase(backend.name);
  return true;
}

absl::Status Ledger::Restore(const std::string& owner_uid) {
  const std::shared_ptr<const Snapshot> before = snapshot();
  const Grant* grant = before->GrantOf(owner_uid);
  if (grant == nullptr) return Ended();
  const BackendLocks locks = LockBackends(grant->request);
  // Its leftovers may have been destroyed while we waited.
  const std::shared_ptr<const Snapshot> now = snapshot();
  return now->GrantOf(owner_uid) == grant ? ProvideMissing(*grant) : Ended();
}

absl::Status Ledger::DestroyLeftover(const Slice& leftover) {
  const std::shared_ptr<const Snapshot> before = snapshot();
  ASSIGN_OR_RETURN(const Snapshot::Found found, before->Find(leftover.device));
  const MutexLock backend_lock(BackendLock(found.device->backend));
  if (!AnyGrantNeeds(*snapshot()->records, leftover)) {
    RETURN_IF_ERROR(hardware_.DestroyPartition(found.device->backend, leftover));
  }
  const MutexLock lock(write_mutex_);
  return Commit([&](Records& records) { std::erase(records.leftovers, leftover); });
}

Ledger::BackendLocks Ledger::LockBackends(const AllocationRequest& request) {
  BackendLocks locks;
  for (const std::string& backend : BackendsToSlice(*snapshot(), request))
    locks.emplace(backend, BackendLock(backend));
  return locks;
}

Mutex& Ledger::BackendLock(const std::string& backend) {
  const MutexLock lock(mutex_);
  return backend_locks_[backend];
}

absl::StatusOr<Ledger::Recorded> Ledger::Record(const AllocationRequest& request,
                                                const BackendLocks& locks) {
  const MutexLock lock(write_mutex_);
  const std::string& uid = request.owner.uid;
  const std::shared_ptr<const Snapshot> now = snapshot();
  const Grant* held = now->GrantOf(uid);
  Recorded recorded = {.changed = held == nullptr || held->request != request,
                       .is_first = held == nullptr};
  if (recorded.changed) {
    // A reservation is planned again, since it was made without the backends' locks, and the
    // hardware may have changed.
    absl::StatusOr<Grant> grant = Place(*now, request);
    if (!grant.ok()) SetReservedGrant(uid, nullptr);
    RETURN_IF_ERROR(grant.status());
    RETURN_IF_ERROR(CheckNotChanging(*now, *grant, locks));
    if (held != nullptr) RETURN_IF_ERROR(RemoveSpecs(*held));
    RETURN_IF_ERROR(Commit([&](Records& records) {
      records.grants[uid] = std::make_shared<Grant>(*std::move(grant));
    }));
  }
  Publish([&](Snapshot& next) {
    recorded.grant = next.records->grants.at(uid);
    recorded.generation = ++next.generation;
  });
  prepared_[uid] = recorded.generation;
  return recorded;
}

absl::Status Ledger::CheckNotChanging(const Snapshot& snapshot, const Grant& grant,
                                      const BackendLocks& locks) const {
  for (const auto& [id, address] : grant.addresses) {
    const absl::StatusOr<Snapshot::Found> found = snapshot.Find(id);
    if (!found.ok() || locks.contains(found->device->backend)) continue;
    const auto spared = reconfiguring_.find(found->device->backend);
    if (spared != reconfiguring_.end() && !spared->second.contains(id)) {
      return absl::UnavailableError(id.str() + " is being reconfigured");
    }
    if (std::ranges::count(grant.slices, id, &Slice::device) > 0) {
      return absl::UnavailableError(id.str() + " has only just been found");
    }
  }
  return absl::OkStatus();
}

absl::Status Ledger::ProvideOrUndo(const Recorded& first) {
  const Grant& grant = *first.grant;
  absl::Status status;
  size_t partitioned = 0;
  while (status.ok() && partitioned < grant.slices.size()) {
    status = CreatePartition(grant.slices[partitioned]);
    if (!absl::IsAlreadyExists(status)) ++partitioned;
  }
  if (status.ok()) status = WriteSpecs(grant.request.owner.uid);
  // No container has started, so the owner is free to try elsewhere.
  if (!status.ok())
    RETURN_IF_ERROR(Drop(grant.request.owner.uid, first.generation, partitioned).status());
  return status;
}

absl::Status Ledger::ProvideMissing(const Grant& grant) {
  if (LacksPartition(*snapshot(), grant)) {
    // A save that failed may still have taken the grant off the disk.
    const MutexLock lock(write_mutex_);
    RETURN_IF_ERROR(store_.Save(*snapshot()->records));
  }
  for (const Slice& slice : grant.slices) RETURN_IF_ERROR(CreatePartition(slice));
  return WriteSpecs(grant.request.owner.uid);
}

absl::Status Ledger::CreatePartition(const Slice& slice) {
  if (slice.partition.empty()) return absl::OkStatus();
  const std::shared_ptr<const Snapshot> now = snapshot();
  ASSIGN_OR_RETURN(const Snapshot::Found found, now->Find(slice.device));
  return Annotate(hardware_.CreatePartition(found.device->backend, slice),
                  absl::StrCat("cannot make ", slice.partition, " on ", slice.device.str()));
}

absl::Status Ledger::WriteSpecs(const std::string& owner_uid) {
  const MutexLock lock(write_mutex_);
  const std::shared_ptr<const Snapshot> now = snapshot();
  const Grant* grant = now->GrantOf(owner_uid);
  if (grant == nullptr) return Ended();
  const bool is_claim = grant->request.front_end == FrontEnd::kDra;
  absl::Status usable = is_claim ? CheckHardwareIsThere(*now, *grant) : absl::OkStatus();
  if (is_claim && claims_suspended_) usable = absl::UnavailableError(kSuspended);
  const absl::StatusOr<std::vector<Spec>> specs = usable.ok() ? MakeSpecs(*now, *grant) : usable;
  if (specs.ok()) return Write(*specs, *grant);
  if (is_claim) RETURN_IF_ERROR(Write(MakeUnusableSpecs(*grant, specs.status().message()), *grant));
  return specs.status();
}

absl::Status Ledger::SuspendClaims() {
  const MutexLock lock(write_mutex_);
  claims_suspended_ = true;
  absl::Status first_failure;
  for (const auto& [uid, grant] : snapshot()->GrantsOf(FrontEnd::kDra))
    first_failure.Update(Write(MakeUnusableSpecs(*grant, kSuspended), *grant));
  return first_failure;
}

absl::Status Ledger::Write(std::span<const Spec> specs, const Grant& grant) {
  for (const Spec& spec : specs)
    RETURN_IF_ERROR(specs_.Write(spec, [&] { return EncodeAlone(grant); }));
  return absl::OkStatus();
}

absl::Status Ledger::RemoveSpecs(const Grant& grant) {
  for (const std::string& name : grant.request.SpecNames()) RETURN_IF_ERROR(specs_.Remove(name));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Grant>> Ledger::Drop(const std::string& owner_uid, uint64_t generation,
                                                  size_t partitioned) {
  const MutexLock lock(write_mutex_);
  const std::shared_ptr<const Snapshot> now = snapshot();
  const Grant* grant = now->GrantOf(owner_uid);
  if (grant == nullptr || prepared_[owner_uid] > generation) return std::nullopt;
  // The specs go first: without them, no container can start on what is about to be reused.
  RETURN_IF_ERROR(RemoveSpecs(*grant));
  RETURN_IF_ERROR(Commit([&](Records& records) {
    records.grants.erase(owner_uid);
    for (size_t i = 0; i < std::min(partitioned, grant->slices.size()); ++i) {
      if (!grant->slices[i].partition.empty())
        records.leftovers.push_back(MakeLeftover(grant->slices[i], grant->request.front_end));
    }
  }));
  prepared_.erase(owner_uid);
  return *grant;
}

void Ledger::SetReservedGrant(const std::string& owner_uid, std::shared_ptr<const Grant> grant) {
  const std::shared_ptr<const Grants> before = snapshot()->reserved_grants;
  if (grant == nullptr && !before->contains(owner_uid)) return;
  auto reserved = std::make_shared<Grants>(*before);
  reserved->erase(owner_uid);
  if (grant != nullptr) reserved->emplace(owner_uid, std::move(grant));
  Publish([&](Snapshot& next) { next.reserved_grants = std::move(reserved); });
}

absl::Status Ledger::Commit(const std::function<void(Records&)>& edit) {
  auto records = std::make_shared<Records>(*snapshot()->records);
  edit(*records);
  RETURN_IF_ERROR(store_.Save(*records));
  auto reserved = std::make_shared<Grants>(*snapshot()->reserved_grants);
  std::erase_if(*reserved,
                [&](const auto& entry) { return records->grants.contains(entry.first); });
  Publish([&](Snapshot& next) {
    next.records = std::move(records);
    next.reserved_grants = std::move(reserved);
  });
  return absl::OkStatus();
}

void Ledger::Publish(const std::function<void(Snapshot&)>& edit, ReservationRule new_rule) {
  {
    const MutexLock lock(mutex_);
    auto next = std::make_shared<Snapshot>(*snapshot_);
    edit(*next);
    const std::shared_ptr<const Snapshot> before = std::exchange(snapshot_, next);
    const bool changed =
        next->hardware_version != before->hardware_version || next->records != before->records ||
        next->reserved_grants != before->reserved_grants || next->held_back != before->held_back ||
        next->node_cordons != before->node_cordons;
    if (!changed && !new_rule) return;
    if (new_rule) reservation_rule_ = std::move(new_rule);
    if (reservation_rule_) next->reservations = reservation_rule_(*next);
    if (!changed && next->reservations == before->reservations) return;
  }
  for (const auto& listener : listeners_) listener();
}

}  // namespace accelslice
