#include "daemon/ledger/ledger.h"

#include <algorithm>
#include <tuple>

#include "daemon/base/log.h"
#include "daemon/ledger/container_access.h"
#include "daemon/ledger/placement.h"
#include "hal/status.h"

namespace accelslice {
namespace {

bool SameButForReadings(const Device& a, const Device& b) {
  const auto fields = [](const Device& device) {
    // A new field fails to compile here, instead of going unnoticed.
    const auto& [id, backend, model, driver, resource, form, address, numa_node, peers, memory, gib,
                 cores, nodes, unsliceable, health, readings, partitions, attributes] = device;
    return std::tie(id, backend, model, driver, resource, form, address, numa_node, peers, memory,
                    gib, cores, nodes, unsliceable, health, partitions, attributes);
  };
  return fields(a) == fields(b);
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

std::vector<std::string> BackendsOf(const Snapshot& snapshot, const AllocationRequest& request) {
  std::vector<std::string> backends;
  for (const auto& [backend, scanned] : snapshot.backends) {
    if (std::ranges::find_first_of(scanned->devices, request.containers, {}, &Device::resource,
                                   &ContainerRequest::resource) != scanned->devices.end()) {
      backends.push_back(backend);
    }
  }
  return backends;
}

void LogGrant(absl::string_view verb, const Grant& grant) {
  const std::string pod = grant.request.owner.Describe();
  for (const ContainerRequest& container : grant.request.containers) {
    for (const DeviceId& id : container.whole) {
      Log(LogLevel::kInfo, verb, " ", id.str(), ", whole: pod ", pod, ", container ",
          container.name);
    }
    if (!container.slice) continue;
    const Slice& slice = grant.slices[*container.slice];
    Log(LogLevel::kInfo, verb, " ", slice.device.str(), ", ", slice.memory.count(), " MiB and ",
        slice.core_percent, "%: pod ", pod, ", container ", container.name);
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

void Ledger::Observe(std::shared_ptr<const BackendDevices> scanned) {
  Publish([&](Snapshot& next) {
    std::shared_ptr<const BackendDevices>& known = next.backends[scanned->backend];
    if (!known || !std::ranges::equal(known->devices, scanned->devices, SameButForReadings)) {
      ++next.hardware_version;
    }
    known = std::move(scanned);
  });
}

void Ledger::Reserve(Reservations reservations) {
  if (reservations == snapshot()->reservations) return;
  Publish([&](Snapshot& next) { next.reservations = std::move(reservations); });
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
  const MutexLock turn(BackendLock(backend));
  change(snapshot()->HeldDevices());
}

absl::StatusOr<bool> Ledger::Admit(const AllocationRequest& request) {
  const BackendLocks locks = LockBackends(request);
  const Grant* held = locks.snapshot->GrantOf(request.owner.uid);
  if (held == nullptr || held->request != request) {
    ASSIGN_OR_RETURN(const Grant grant, Place(*locks.snapshot, request));
    RETURN_IF_ERROR(Record(grant));
    if (held == nullptr) RETURN_IF_ERROR(CreateNewPartitions(grant));
    LogGrant("granted", grant);
  }
  return Remake(request.owner.uid);
}

absl::Status Ledger::Repair() {
  absl::Status first_failure;
  const std::shared_ptr<const Snapshot> now = snapshot();
  for (const auto& [uid, grant] : now->records->grants) {
    const BackendLocks locks = LockBackends(grant->request);
    const absl::Status status = Remake(uid).status();
    // A device that is absent, or not scanned yet, is repaired when it appears.
    if (absl::IsNotFound(status)) continue;
    first_failure.Update(Annotate(status, grant->request.owner.Describe()));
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
    first_failure.Update(Annotate(Destroy(leftover),
                                  absl::StrCat(leftover.partition, " of ", leftover.device.str())));
  }
  return first_failure;
}

Ledger::BackendLocks Ledger::LockBackends(const AllocationRequest& request) {
  while (true) {
    const std::vector<std::string> backends = BackendsOf(*snapshot(), request);
    BackendLocks locks;
    for (const std::string& backend : backends) locks.locks.emplace_back(BackendLock(backend));
    locks.snapshot = snapshot();
    // A backend's devices may have appeared while we waited.
    if (BackendsOf(*locks.snapshot, request) == backends) return locks;
  }
}

Mutex& Ledger::BackendLock(const std::string& backend) {
  const MutexLock lock(mutex_);
  return backend_locks_[backend];
}

absl::Status Ledger::Record(const Grant& grant) {
  const MutexLock lock(write_mutex_);
  const std::string& uid = grant.request.owner.uid;
  const std::shared_ptr<const Snapshot> now = snapshot();
  if (const Grant* held = now->GrantOf(uid)) RETURN_IF_ERROR(RemoveSpecs(*held));
  return Commit([&](Records& records) { records.grants[uid] = std::make_shared<Grant>(grant); });
}

absl::Status Ledger::CreateNewPartitions(const Grant& grant) {
  for (size_t i = 0; i < grant.slices.size(); ++i) {
    const absl::Status status = CreatePartition(grant.slices[i]);
    if (status.ok()) continue;
    // No container has started, so the pod is free to try elsewhere.
    RETURN_IF_ERROR(Drop(grant.request.owner.uid, absl::IsAlreadyExists(status) ? i : i + 1));
    return status;
  }
  return absl::OkStatus();
}

absl::Status Ledger::CreatePartition(const Slice& slice) {
  if (slice.partition.empty()) return absl::OkStatus();
  const std::shared_ptr<const Snapshot> now = snapshot();
  ASSIGN_OR_RETURN(const Snapshot::Found found, now->Find(slice.device));
  return Annotate(hardware_.CreatePartition(found.device->backend, slice),
                  absl::StrCat("cannot make ", slice.partition, " on ", slice.device.str()));
}

absl::StatusOr<bool> Ledger::Remake(const std::string& pod_uid) {
  const std::shared_ptr<const Snapshot> now = snapshot();
  if (const Grant* grant = now->GrantOf(pod_uid)) {
    if (LacksPartition(*now, *grant)) {
      // A save that failed may still have taken the grant off the disk.
      const MutexLock lock(write_mutex_);
      RETURN_IF_ERROR(store_.Save(*snapshot()->records));
    }
    for (const Slice& slice : grant->slices) RETURN_IF_ERROR(CreatePartition(slice));
  }
  return WriteSpecs(pod_uid);
}

absl::StatusOr<bool> Ledger::WriteSpecs(const std::string& pod_uid) {
  const MutexLock lock(write_mutex_);
  const std::shared_ptr<const Snapshot> now = snapshot();
  const Grant* grant = now->GrantOf(pod_uid);
  if (grant == nullptr) return absl::NotFoundError("the pod has ended");
  bool wrote_any = false;
  for (const ContainerRequest& container : grant->request.containers) {
    if (container.cdi_names.empty()) continue;
    ASSIGN_OR_RETURN(const ContainerEdits edits,
                     container.slice ? SliceEdits(*now, grant->slices[*container.slice])
                                     : WholeDeviceEdits(*now, container.whole));
    ASSIGN_OR_RETURN(const bool wrote, specs_.Write(*grant, container, edits));
    wrote_any |= wrote;
  }
  return wrote_any;
}

absl::Status Ledger::RemoveSpecs(const Grant& grant) {
  for (const ContainerRequest& container : grant.request.containers) {
    if (!container.cdi_names.empty()) RETURN_IF_ERROR(specs_.Remove(container));
  }
  return absl::OkStatus();
}

absl::Status Ledger::Drop(const std::string& pod_uid, size_t partitioned) {
  const MutexLock lock(write_mutex_);
  const std::shared_ptr<const Snapshot> now = snapshot();
  const Grant* grant = now->GrantOf(pod_uid);
  if (grant == nullptr) return absl::OkStatus();
  // The specs go first: without them, no container can start on what is about to be reused.
  RETURN_IF_ERROR(RemoveSpecs(*grant));
  return Commit([&](Records& records) {
    records.grants.erase(pod_uid);
    for (size_t i = 0; i < std::min(partitioned, grant->slices.size()); ++i) {
      if (!grant->slices[i].partition.empty()) records.leftovers.push_back(grant->slices[i]);
    }
  });
}

absl::Status Ledger::Destroy(const Slice& leftover) {
  const std::shared_ptr<const Snapshot> before = snapshot();
  ASSIGN_OR_RETURN(const Snapshot::Found found, before->Find(leftover.device));
  const MutexLock turn(BackendLock(found.device->backend));
  if (!AnyGrantNeeds(*snapshot()->records, leftover)) {
    RETURN_IF_ERROR(hardware_.DestroyPartition(found.device->backend, leftover));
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
        next->reservations == before->reservations) {
      return;
    }
  }
  for (const auto& listener : listeners_) listener();
}

}  // namespace accelslice
