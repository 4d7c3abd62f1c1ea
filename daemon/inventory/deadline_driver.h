// Gives a deadline to a Driver that runs in this process, where even a sysfs read can block for
// good. A call that overruns is left behind on its thread, and further calls fail at once until it
// returns. Not thread-safe.
#pragma once

#include <functional>
#include <future>
#include <memory>

#include "daemon/inventory/supervised_driver.h"

namespace accelslice {

class DeadlineDriver : public SupervisedDriver {
 public:
  DeadlineDriver(std::unique_ptr<Driver> driver, Deadlines deadlines)
      : driver_(std::move(driver)), deadlines_(deadlines) {}

  void Configure(const std::set<DeviceId>& held) override;
  absl::StatusOr<ScanResult> Scan() override;
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;
  bool IsChangingHardware() override { return last_call_changes_ && IsRunning(); }

 private:
  bool IsRunning(Duration wait = {}) const;
  // `call` owns all that it uses, since it may outlive this object.
  absl::Status Run(bool changes, std::function<absl::Status(Driver&)> call);

  std::shared_ptr<Driver> driver_;
  Deadlines deadlines_;
  std::future<absl::Status> last_call_;
  bool last_call_changes_ = false;
  absl::Status overrun_;
};

}  // namespace accelslice
