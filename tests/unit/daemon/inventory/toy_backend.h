// A backend for two of the rig's toy devices, whose driver calls a test can pause.
#pragma once

#include <atomic>
#include <memory>
#include <set>
#include <string>

#include "daemon/base/mutex.h"
#include "hal/backend.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/pause_point.h"

namespace accelslice {

// What all the backend's drivers share, and what outlives each of them.
struct ToyHardware {
  std::vector<Device> Devices() {
    const MutexLock lock(mutex);
    return devices;
  }

  PausePoint configuring;
  PausePoint scanning;
  PausePoint partitioning;
  std::atomic<int> scans = 0;
  std::atomic<int> scans_to_fail = 0;
  // Until the next Configure, which also changes the first device's model.
  std::atomic<bool> unconfigured = false;
  Mutex mutex;
  std::vector<Device> devices ABSL_GUARDED_BY(mutex) = ToyDevices(2).devices;
};

class ToyDriver : public Driver {
 public:
  explicit ToyDriver(std::shared_ptr<ToyHardware> hardware) : hardware_(std::move(hardware)) {}

  void Configure(const std::set<DeviceId>& /*held*/) override {
    hardware_->configuring.Pass();
    const MutexLock lock(hardware_->mutex);
    if (hardware_->unconfigured.exchange(false)) hardware_->devices[0].model = "configured";
  }

  absl::StatusOr<ScanResult> Scan() override {
    hardware_->scanning.Pass();
    ++hardware_->scans;
    if (hardware_->scans_to_fail-- > 0) return absl::UnavailableError("the driver is loading");
    ScanResult scan = {hardware_->Devices()};
    if (hardware_->unconfigured) scan.unconfigured = {scan.devices[0].id};
    return scan;
  }

  absl::Status CreatePartition(const Device& device, const Slice& slice) override {
    hardware_->partitioning.Pass();
    const MutexLock lock(hardware_->mutex);
    std::ranges::find(hardware_->devices, device.id, &Device::id)->partitions[slice.partition] = {};
    return absl::OkStatus();
  }

  absl::Status DestroyPartition(const Device& device, const Slice& slice) override {
    const MutexLock lock(hardware_->mutex);
    std::ranges::find(hardware_->devices, device.id, &Device::id)
        ->partitions.erase(slice.partition);
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<ToyHardware> hardware_;
};

inline Backend ToyBackend(const std::shared_ptr<ToyHardware>& hardware) {
  return {
      .name = "toy",
      .resources = {kToy},
      .make_driver = [hardware](const HostRoot&,
                                const Settings&) { return std::make_unique<ToyDriver>(hardware); },
      .planner = {ToyDevices(0).planner, [](const Planner* /*static*/) {}}};
}

}  // namespace accelslice
