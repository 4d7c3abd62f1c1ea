#include "daemon/inventory/deadline_driver.h"

#include <thread>

#include "absl/time/time.h"
#include "hal/status.h"

namespace accelslice {

absl::Status Overran(Duration deadline) {
  return absl::DeadlineExceededError(absl::StrCat(
      "the driver did not answer within ", absl::FormatDuration(absl::FromChrono(deadline))));
}

void DeadlineDriver::Configure(const std::set<DeviceId>& held) {
  // The scan that follows reports a call that hangs.
  Run(deadlines_.change, [held](Driver& driver) {
    driver.Configure(held);
    return absl::OkStatus();
  }).IgnoreError();
}

absl::StatusOr<ScanResult> DeadlineDriver::Scan() {
  const auto scan = std::make_shared<ScanResult>();
  RETURN_IF_ERROR(Run(deadlines_.scan, [scan](Driver& driver) {
    ASSIGN_OR_RETURN(*scan, driver.Scan());
    return absl::OkStatus();
  }));
  return std::move(*scan);
}

absl::Status DeadlineDriver::CreatePartition(const Device& device, const Slice& slice) {
  return Run(deadlines_.change,
             [=](Driver& driver) { return driver.CreatePartition(device, slice); });
}

absl::Status DeadlineDriver::DestroyPartition(const Device& device, const Slice& slice) {
  return Run(deadlines_.change,
             [=](Driver& driver) { return driver.DestroyPartition(device, slice); });
}

absl::Status DeadlineDriver::Run(Duration deadline, std::function<absl::Status(Driver&)> call) {
  const auto finished = [this](Duration wait) {
    return last_call_.wait_for(wait) == std::future_status::ready;
  };
  if (last_call_.valid() && !finished({})) return overrun_;

  std::packaged_task<absl::Status()> task(
      [driver = driver_, call = std::move(call)] { return call(*driver); });
  last_call_ = task.get_future();
  std::thread(std::move(task)).detach();
  if (finished(deadline)) return last_call_.get();
  return overrun_ = Overran(deadline);
}

}  // namespace accelslice
