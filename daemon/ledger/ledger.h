// The one record of who holds what. Nothing is granted twice, whatever the order of calls and
// crashes: a grant is on disk before hardware changes or a container can start, and its slices stay
// counted until the hardware is known to be rid of them.
//
// Thread-safe. Readers take an immutable snapshot and never wait for the disk or a driver, and a
// slow driver holds up only those who ask for its slices or for a device that it is reconfiguring.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "daemon/base/mutex.h"
#include "daemon/cdi/specs.h"
#include "daemon/inventory/hardware.h"
#include "daemon/ledger/placement.h"
#include "daemon/ledger/snapshot.h"
#include "daemon/ledger/store.h"

namespace accelslice {

class Ledger : public DeviceOwners {
 public:
  // Pure, and quick.
  using ReservationRule = std::function<Reservations(const Snapshot&)>;

  Ledger(Records records, Store& store, Hardware& hardware, Specs& specs);

  std::shared_ptr<const Snapshot> snapshot() const;
  // `listener` must be quick. It is called after every change, unless only readings or problems
  // changed.
  // Subscribe before threads start.
  void Subscribe(std::function<void()> listener);

  // Keeps room for a pod that has no grant yet, until it is prepared or the reservation is
  // cancelled. Touches neither disk nor driver. A refused pod loses what it had reserved.
  absl::Status Reserve(const AllocationRequest& request, const Turn& turn = {});
  void CancelReservation(const std::string& owner_uid);

  // Places the request (see placement.h), partitions its slices and writes its specs, or does none
  // of it. An owner that has a grant keeps it, and gets again what has gone missing.
  absl::Status Prepare(const AllocationRequest& request);
  // Removes the owner's specs and its grant; its partitions become leftovers. Does nothing if the
  // owner has been prepared since `generation`, that of a snapshot from before it was seen to end.
  absl::Status Release(const std::string& owner_uid, uint64_t generation);
  // From now on every snapshot has the whole devices that `rule` finds to be in somebody's hands.
  // So a device that is in use never appears to be free.
  void SetReservationRule(ReservationRule rule);

  // Cordons the devices that `name` names (see Snapshot::Named), or without a reason lifts their
  // cordon and ends their being held back. Returns them.
  absl::StatusOr<std::vector<DeviceId>> Cordon(const std::string& name,
                                               const std::optional<std::string>& reason);
  // Replaces Snapshot::node_cordons. Touches no disk.
  void SetNodeCordons(NamedCordons cordons);
  // Keeps new owners off the device, or without a reason offers it again. Touches no disk.
  void HoldBack(const DeviceId& id, const std::optional<std::string>& reason);

  // Takes a backend's latest scan.
  void Observe(std::shared_ptr<const BackendDevices> scanned);
  std::set<DeviceId> HeldDevices() const override { return snapshot()->HeldDevices(); }
  bool Reconfigure(const Backend& backend, const Change& change) override;

  // Makes the owner's missing partitions and specs again. kNotFound if it or a device is gone.
  absl::Status Restore(const std::string& owner_uid);
  // Brings the owner's specs in line with the last scan, without waiting for a driver. A claim's
  // become unusable while something is missing (see claim_specs.h), and the error says what.
  absl::Status WriteSpecs(const std::string& owner_uid);
  absl::Status DestroyLeftover(const Slice& leftover);
  // Makes all claims' specs unusable until the next daemon restores them, since nobody will follow
  // their devices meanwhile. Running containers are not affected.
  absl::Status SuspendClaims();

  // Returns once a write could begin.
  void AwaitWriteLock() { const MutexLock lock(write_mutex_); }

 private:
  using BackendLocks = std::map<std::string, std::unique_lock<Mutex>>;

  // What Record did.
  struct Recorded {
    std::shared_ptr<const Grant> grant;
    uint64_t generation = 0;
    bool changed = false;
    bool is_first = false;  // The owner had no grant, so nothing runs on its specs.
  };

  // Locks each backend of which the request asks for a slice. Planning and partitioning happen
  // under that lock, so that a plan is never made on a partition that is still in doubt.
  BackendLocks LockBackends(const AllocationRequest& request);
  Mutex& BackendLock(const std::string& backend);

  absl::StatusOr<Recorded> Record(const AllocationRequest& request, const BackendLocks& locks);
  absl::Status CheckNotChanging(const Snapshot& snapshot, const Grant& grant,
                                const BackendLocks& locks) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  absl::Status ProvideOrUndo(const Recorded& first);
  absl::Status ProvideMissing(const Grant& grant);
  absl::Status CreatePartition(const Slice& slice);
  absl::Status Write(std::span<const Spec> specs, const Grant& grant)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  absl::Status RemoveSpecs(const Grant& grant) ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  // As Release, for a grant of which only the first `partitioned` slices may have reached the
  // hardware. Returns the grant that it ended, if any.
  absl::StatusOr<std::optional<Grant>> Drop(const std::string& owner_uid, uint64_t generation,
                                            size_t partitioned);

  // Null ends the pod's reservation.
  void SetReservedGrant(const std::string& owner_uid, std::shared_ptr<const Grant> grant)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  // An owner that gets a grant loses its reservation in the same step.
  absl::Status Commit(const std::function<void(Records&)>& edit)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  void Publish(const std::function<void(Snapshot&)>& edit, ReservationRule new_rule = nullptr);

  Hardware& hardware_;
  std::vector<std::function<void()>> listeners_;

  // Lock order: backends by name, write_mutex_, mutex_.
  Mutex write_mutex_;
  Store& store_ ABSL_GUARDED_BY(write_mutex_);
  Specs& specs_ ABSL_GUARDED_BY(write_mutex_);
  bool claims_suspended_ ABSL_GUARDED_BY(write_mutex_) = false;
  // By owner UID, the generation of its latest Prepare.
  std::map<std::string, uint64_t> prepared_ ABSL_GUARDED_BY(write_mutex_);
  // The backends that are being reconfigured, each with the devices that it leaves alone.
  std::map<std::string, std::set<DeviceId>> reconfiguring_ ABSL_GUARDED_BY(write_mutex_);

  mutable Mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_ ABSL_GUARDED_BY(mutex_);
  ReservationRule reservation_rule_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Mutex> backend_locks_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
