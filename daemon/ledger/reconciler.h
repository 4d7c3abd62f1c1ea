// Brings one backend's hardware in line with the ledger: it destroys the partitions of released
// slices, makes again what a reboot or a reset has wiped, and keeps the specs true to the devices.
// Each backend has its own, so that one vendor's hang delays no other's.
#pragma once

#include <atomic>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class Reconciler {
 public:
  Reconciler(Loop& loop, std::string backend, Ledger& ledger, Problems& problems);

 private:
  TimePoint RunOnce(TimePoint now);
  void UpdateClaimsSpecs(const Snapshot& snapshot);
  absl::Status DestroyLeftovers(const Records& records);
  absl::Status RestoreGrants(const Records& records);
  bool IsOurs(const DeviceId& id) const;
  bool IsOurs(const Grant& grant) const;

  const std::string backend_;
  Ledger& ledger_;
  Problems& problems_;
  std::atomic<uint64_t> restored_version_ = 0;  // A Snapshot::hardware_version.
  Loop::Task& task_;
};

}  // namespace accelslice
