// One backend's Driver, taken one call at a time, with every change followed by a scan.
// Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "daemon/base/mutex.h"
#include "daemon/config/config.h"
#include "daemon/inventory/device_history.h"
#include "daemon/ledger/snapshot.h"
#include "hal/backend.h"

namespace accelslice {

class Prober {
 public:
  using Sink = std::function<void(std::shared_ptr<const BackendDevices>)>;

  // `backend` must outlive the prober. `sink` gets the outcome of every scan, in order.
  Prober(const Backend& backend, std::shared_ptr<Driver> driver, Config config, Sink sink);

  std::shared_ptr<const BackendDevices> Probe();
  void Configure(const std::set<DeviceId>& held);

  // Both take effect at the next scan. Without a driver there are no devices.
  void SetConfig(Config config);
  void SetDriver(std::shared_ptr<Driver> driver);

  // As in ledger/ports.h. While scans are failing, both fail at once.
  absl::Status CreatePartition(const Slice& slice);
  absl::Status DestroyPartition(const Slice& slice);

 private:
  using Change = absl::Status (Driver::*)(const Device&, const Slice&);

  // Applies `change` unless the slice's partition is already as `wanted`.
  absl::Status Ensure(bool wanted, Change change, const Slice& slice);
  absl::StatusOr<const Device*> Present(const DeviceId& id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Scan() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Backend& backend_;
  const Sink sink_;
  std::atomic<bool> answering_ = false;

  Mutex mutex_;
  Config config_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Driver> driver_ ABSL_GUARDED_BY(mutex_);
  absl::StatusOr<ScanResult> scan_ ABSL_GUARDED_BY(mutex_);
  DeviceHistory history_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const BackendDevices> devices_ ABSL_GUARDED_BY(mutex_) =
      std::make_shared<BackendDevices>();
};

}  // namespace accelslice
