// Keeps the list of the node's devices in the state directory, so that the next daemon misses a
// card that has dropped off the bus in between.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class KnownDevices {
 public:
  // Reads the list. One that is damaged or of a later version counts as empty.
  KnownDevices(Loop& loop, const std::string& state_directory, Ledger& ledger, Problems& problems);

  // As they were saved. Call before the loop runs.
  const std::vector<Device>& devices() const { return devices_; }

 private:
  TimePoint RunOnce(TimePoint now);

  const std::string path_;
  const Ledger& ledger_;
  Problems& problems_;
  std::vector<Device> devices_;
  std::atomic<uint64_t> hardware_version_ = 0;  // As of the last run.
  Loop::Task& task_;
};

}  // namespace accelslice
