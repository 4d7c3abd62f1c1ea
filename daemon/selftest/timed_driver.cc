#include "daemon/selftest/timed_driver.h"

#include "hal/status.h"

namespace accelslice::selftest {

absl::StatusOr<ScanResult> TimedDriver::Scan() {
  // A new worker's first scan starts the vendor's library, and gets longer.
  const Duration deadline =
      in_worker_ && !last_scan_succeeded_ ? deadlines_.change : deadlines_.scan;
  const TimePoint start = clock_.Now();
  absl::StatusOr<ScanResult> scan = driver_->Scan();
  last_scan_succeeded_ = scan.ok();
  RETURN_IF_ERROR(Record(scan.status(), start, deadline));
  calls_.back().unconfigured = scan->unconfigured;
  return scan;
}

absl::Status TimedDriver::CreatePartition(const Device& device, const Slice& slice) {
  const TimePoint start = clock_.Now();
  return Record(driver_->CreatePartition(device, slice), start, deadlines_.change);
}

absl::Status TimedDriver::DestroyPartition(const Device& device, const Slice& slice) {
  const TimePoint start = clock_.Now();
  return Record(driver_->DestroyPartition(device, slice), start, deadlines_.change);
}

absl::Status TimedDriver::Record(const absl::Status& status, TimePoint start, Duration deadline) {
  calls_.push_back({status, {clock_.Now() - start, deadline}});
  return status;
}

}  // namespace accelslice::selftest
