// The one owner of who holds what. Nothing is granted twice, whatever the order of calls and
// crashes: a grant is on disk before hardware changes or a container can start, and its slices stay
// counted until the hardware is known to be rid of them.
//
// Thread-safe. Readers take an immutable snapshot and never wait for the disk or a driver, and a
// slow driver holds up only the pods that use its backend.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/mutex.h"
#include "daemon/ledger/ports.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

class Ledger {
 public:
  Ledger(Records records, Store& store, Hardware& hardware, Specs& specs);

  std::shared_ptr<const Snapshot> snapshot() const;
  // `listener` is called after every change but of readings or problems, and must be quick.
  // Subscribe before threads start.
  void Subscribe(std::function<void()> listener);

  // Takes a backend's latest scan.
  void Observe(std::shared_ptr<const BackendDevices> scanned);
  // Replaces Snapshot::promises.
  void Reserve(Reservations reservations);
  // Cordons the devices that `name` names (see Snapshot::Named), or without a reason lifts their
  // cordon. Returns them.
  absl::StatusOr<std::vector<DeviceId>> Cordon(const std::string& name,
                                               const std::optional<std::string>& reason);

  // Runs `change`, which may reshape those of the backend's devices that are not held, while no pod
  // is being placed on them. It must have the outcome observed before it returns.
  void Reshape(const std::string& backend,
               const std::function<void(const std::set<DeviceId>& held)>& change);

  // Places the pod (see placement.h), partitions its slices and writes its specs, or does none of
  // it. Repeating the call only remakes what has gone missing. Returns whether it wrote a spec.
  absl::StatusOr<bool> Admit(const AllocationRequest& request);
  // Remakes the missing partitions and specs of every grant, as after a reboot.
  absl::Status Repair();

  // Removes the pod's specs and its grant. Its partitions become leftovers.
  absl::Status End(const std::string& pod_uid);
  // Destroys the leftovers that can be destroyed, and returns the first failure.
  absl::Status DestroyLeftovers();

 private:
  struct BackendLocks {
    std::vector<std::unique_lock<Mutex>> locks;
    std::shared_ptr<const Snapshot> snapshot;  // Taken once all the locks were held.
  };

  // Waits for the turn of each backend that the request uses. Planning and partition happen in one
  // turn, so that a plan is never made on a partition that is still in doubt.
  BackendLocks LockBackends(const AllocationRequest& request);
  Mutex& BackendLock(const std::string& backend);

  absl::Status Record(const Grant& grant);
  absl::Status CreateNewPartitions(const Grant& grant);
  absl::Status CreatePartition(const Slice& slice);
  absl::StatusOr<bool> Remake(const std::string& pod_uid);
  absl::StatusOr<bool> WriteSpecs(const std::string& pod_uid);
  absl::Status RemoveSpecs(const Grant& grant) ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  // Ends a grant of which only the first `partitioned` slices may have reached the hardware.
  absl::Status Drop(const std::string& pod_uid, size_t partitioned);
  absl::Status Destroy(const Slice& leftover);

  absl::Status Commit(const std::function<void(Records&)>& edit)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  void Publish(const std::function<void(Snapshot&)>& edit);

  Hardware& hardware_;
  std::vector<std::function<void()>> listeners_;

  // Lock order: turns by backend name, write_mutex_, mutex_.
  Mutex write_mutex_;
  Store& store_ ABSL_GUARDED_BY(write_mutex_);
  Specs& specs_ ABSL_GUARDED_BY(write_mutex_);

  mutable Mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Mutex> backend_locks_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
