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
  Mutex mutex;
  std::vector<Device> devices ABSL_GUARDED_BY(mutex) = ToyDevices(2).devices;
};

class ToyDriver : public Driver {
 public:
  explicit ToyDriver(std::shared_ptr<ToyHardware> hardware) : hardware_(std::move(hardware)) {}

  void Configure(const std::set<DeviceId>& /*held*/) override { hardware_->configuring.Pass(); }

  absl::StatusOr<ScanResult> Scan() override {
    hardware_->scanning.Pass();
    return ScanResult{hardware_->Devices()};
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
