// Times each call of a supervised driver. Not thread-safe.
#pragma once

#include <memory>
#include <vector>

#include "daemon/inventory/supervised_driver.h"
#include "daemon/selftest/finding.h"

namespace accelslice::selftest {

struct DriverCall {
  absl::Status status;
  Timing timing;
  std::set<DeviceId> unconfigured;  // As a scan gave them.
};

class TimedDriver : public SupervisedDriver {
 public:
  // Each scan and each change of a partition is appended to `calls`.
  TimedDriver(std::shared_ptr<SupervisedDriver> driver, bool in_worker, const Clock& clock,
              std::vector<DriverCall>& calls)
      : driver_(std::move(driver)), in_worker_(in_worker), clock_(clock), calls_(calls) {}

  void Configure(const std::set<DeviceId>& held) override { driver_->Configure(held); }
  absl::StatusOr<ScanResult> Scan() override;
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;
  bool IsChangingHardware() override { return driver_->IsChangingHardware(); }

 private:
  absl::Status Record(const absl::Status& status, TimePoint start, Duration deadline);

  const std::shared_ptr<SupervisedDriver> driver_;
  const bool in_worker_;
  const Clock& clock_;
  std::vector<DriverCall>& calls_;
  const Deadlines deadlines_{};
  bool last_scan_succeeded_ = false;
};

}  // namespace accelslice::selftest
