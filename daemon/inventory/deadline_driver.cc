#include "daemon/inventory/deadline_driver.h"

#include <unistd.h>

#include <thread>

#include "hal/await_work.h"
#include "hal/status.h"

namespace accelslice {

void DeadlineDriver::Configure(const std::set<DeviceId>& held) {
  // The scan that follows reports a call that hangs.
  Run(/*changes=*/true, [held](Driver& driver) {
    driver.Configure(held);
    return absl::OkStatus();
  }).IgnoreError();
}

absl::StatusOr<ScanResult> DeadlineDriver::Scan() {
  const auto scan = std::make_shared<ScanResult>();
  RETURN_IF_ERROR(Run(/*changes=*/false, [scan](Driver& driver) {
    ASSIGN_OR_RETURN(*scan, driver.Scan());
    return absl::OkStatus();
  }));
  return std::move(*scan);
}

absl::Status DeadlineDriver::CreatePartition(const Device& device, const Slice& slice) {
  return Run(/*changes=*/true,
             [=](Driver& driver) { return driver.CreatePartition(device, slice); });
}

absl::Status DeadlineDriver::DestroyPartition(const Device& device, const Slice& slice) {
  return Run(/*changes=*/true,
             [=](Driver& driver) { return driver.DestroyPartition(device, slice); });
}

bool DeadlineDriver::IsRunning(Duration wait) const {
  return last_call_.valid() && last_call_.wait_for(wait) != std::future_status::ready;
}

absl::Status DeadlineDriver::Run(bool changes, std::function<absl::Status(Driver&)> call) {
  if (IsRunning()) return overrun_;
  const Duration deadline = changes ? deadlines_.change : deadlines_.scan;
  last_call_changes_ = changes;
  std::packaged_task<absl::Status()> task([driver = driver_, call = std::move(call)]() mutable {
    // Let go before the result is ready, or this thread could destroy the driver while its
    // successor runs.
    const std::shared_ptr<Driver> held = std::move(driver);
    return call(*held);
  });
  last_call_ = task.get_future();
  std::thread(std::move(task)).detach();
  if (AwaitWork(getpid(), deadline, [this](Duration step) { return !IsRunning(step); })) {
    return last_call_.get();
  }
  return overrun_ = Overran(deadline);
}

}  // namespace accelslice
