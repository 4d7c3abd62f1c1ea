// One backend's Driver, taken one call at a time, with every change followed by a scan.
// Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "daemon/base/mutex.h"
#include "daemon/config/config.h"
#include "daemon/inventory/device_history.h"
#include "daemon/inventory/hardware.h"
#include "daemon/inventory/supervised_driver.h"
#include "hal/backend.h"

namespace accelslice {

class Prober {
 public:
  using Sink = std::function<void(std::shared_ptr<const BackendDevices>)>;

  // `backend` must outlive the prober. `sink` gets the outcome of every scan, in order.
  Prober(const Backend& backend, const Clock& clock, Sink sink);

  // Both take effect at the next scan. Without a driver there are no devices. ReplaceDriver does
  // nothing, and returns false, while the present driver is changing the hardware.
  void SetConfig(Config config);
  bool ReplaceDriver(absl::FunctionRef<std::shared_ptr<SupervisedDriver>()> make);

  // As in DeviceHistory. Call Remember before the first scan.
  void Remember(std::vector<Device> known);
  void Dismiss(const DeviceId& id);

  std::shared_ptr<const BackendDevices> Probe();

  // The enabled devices that are not yet as the settings say. Has no value before the driver's
  // first Configure.
  std::optional<std::set<DeviceId>> Unconfigured();
  // Spares the disabled devices as well. It takes a scan to know them, so nothing is configured if
  // that fails.
  std::shared_ptr<const BackendDevices> ConfigureAndProbe(const std::set<DeviceId>& held);

  // As in hardware.h. While scans are failing, both fail at once.
  absl::Status CreatePartition(const Slice& slice);
  absl::Status DestroyPartition(const Slice& slice);

 private:
  using Change = absl::Status (Driver::*)(const Device&, const Slice&);

  // Applies `change` unless the slice's partition is already as `wanted`.
  absl::Status Ensure(bool wanted, Change change, const Slice& slice);
  absl::StatusOr<const Device*> Present(const DeviceId& id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Scan() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The two halves of Scan.
  void AskDriver() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReportScan() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Backend& backend_;
  const Clock& clock_;
  const Sink sink_;
  std::atomic<bool> answering_ = false;

  Mutex mutex_;
  Config config_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<SupervisedDriver> driver_ ABSL_GUARDED_BY(mutex_);
  bool configured_ ABSL_GUARDED_BY(mutex_) = false;
  absl::StatusOr<ScanResult> scan_ ABSL_GUARDED_BY(mutex_);
  DeviceHistory history_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const BackendDevices> devices_ ABSL_GUARDED_BY(mutex_) =
      std::make_shared<BackendDevices>();
};

}  // namespace accelslice
