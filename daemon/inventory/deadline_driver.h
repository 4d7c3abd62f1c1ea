// Gives a deadline to a Driver that runs in this process, where even a sysfs read can block for
// good. A call that overruns is left behind on its thread, and further calls fail at once until it
// returns. Not thread-safe.
#pragma once

#include <functional>
#include <future>
#include <memory>

#include "daemon/base/clock.h"
#include "hal/driver.h"

namespace accelslice {

struct Deadlines {
  Duration scan = std::chrono::seconds(5);
  // Within the 30 s that the kubelet gives PreStartContainer, with room for a scan on either side.
  Duration change = std::chrono::seconds(15);
};

// The error for a call that overran `deadline`.
absl::Status Overran(Duration deadline);

class DeadlineDriver : public Driver {
 public:
  DeadlineDriver(std::unique_ptr<Driver> driver, Deadlines deadlines)
      : driver_(std::move(driver)), deadlines_(deadlines) {}

  void Configure(const std::set<DeviceId>& held) override;
  absl::StatusOr<ScanResult> Scan() override;
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;

 private:
  // `call` owns all that it uses, since it may outlive this object.
  absl::Status Run(Duration deadline, std::function<absl::Status(Driver&)> call);

  std::shared_ptr<Driver> driver_;
  Deadlines deadlines_;
  std::future<absl::Status> last_call_;
  absl::Status overrun_;
};

}  // namespace accelslice
