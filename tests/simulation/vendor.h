// Two cards of a simulated profile, and their partitions, as the real Driver reports them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "daemon/ledger/snapshot.h"
#include "hal/backend.h"
#include "tests/sim/hardware/kernel.h"
#include "tests/unit/file_tree.h"

namespace accelslice::sim {

class Vendor {
 public:
  explicit Vendor(const std::string& profile);

  const BackendDevices& scanned() const { return devices_; }
  // What a scan shows of the slice's partition. The Driver makes each one once, on an empty card.
  const Attributes& PartitionOf(const Slice& slice);

 private:
  Device Scanned(const DeviceId& id);

  FileTree host_;
  std::unique_ptr<Kernel> kernel_;
  Backend backend_;
  std::unique_ptr<Driver> driver_;
  BackendDevices devices_;
  std::map<std::pair<DeviceId, std::string>, Attributes> partitions_;
};

}  // namespace accelslice::sim
