// The self-test of one backend, through the daemon's own inventory and supervised driver.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "daemon/cdi/specs.h"
#include "daemon/inventory/inventory.h"
#include "daemon/ledger/store.h"
#include "daemon/selftest/finding.h"
#include "daemon/selftest/idle_devices.h"
#include "daemon/selftest/timed_driver.h"

namespace accelslice::selftest {

// What the trials of all backends share.
struct Bench {
  bool may_write() const { return store != nullptr; }

  HostRoot root;
  const LiveConfig& config;
  Clock& clock;
  NodeUse use;
  // Both are null unless the hardware may be changed. No runtime reads `specs`.
  Store* store = nullptr;
  Specs* specs = nullptr;
  std::function<void(Finding)> report;
  // Once this holds, a trial only removes what it has made.
  std::function<bool()> interrupted;
};

// A partition is saved as one of the ledger's leftovers before it is made. So if this process is
// killed, the next trial or the daemon destroys it.
class BackendTrial {
 public:
  BackendTrial(const Backend& backend, Bench& bench);

  // Returns the devices as they were last seen.
  std::vector<Device> Run();

 private:
  // Returns whether the backend has answered, and has anything to test.
  bool ScanFirst();
  void ScanUntilProcessesAreKnown();
  void ReportFaults();
  void RemoveEarlierTrials();
  void TryModel(const std::string& model, const std::vector<DeviceId>& ids);
  void TryWhole(const std::string& model, const std::vector<DeviceId>& ids);
  // Reports the devices that are in use.
  std::vector<DeviceId> FindIdle(const std::vector<DeviceId>& ids);
  // Returns whether the device is as it was, and fit for another slice.
  bool TrySlice(const Slice& slice, const std::string& label);
  void TryContainer(const Slice& slice, const std::string& label);
  absl::StatusOr<std::string> CheckContainer(const Grant& grant, ContainerRequest container);

  // Each reports the change and the scan after it.
  absl::Status Create(const Slice& slice, const std::string& label);
  absl::Status Remove(const Slice& slice);
  void ReportChange(const char* check, const Slice& slice, const absl::Status& outcome,
                    std::string done, std::string seen);
  // Gives a driver that has crashed or hung a few chances to start again.
  void AwaitDriver(const DeviceId& id);

  absl::Status CheckHealthy(const DeviceId& id) const;
  absl::Status SaveLeftovers(std::vector<Slice> leftovers);
  Snapshot snapshot() const { return bench_.use.With(scanned_); }

  const Backend& backend_;
  Bench& bench_;
  std::vector<DriverCall> calls_;
  std::shared_ptr<const BackendDevices> scanned_;
  Inventory inventory_;
};

}  // namespace accelslice::selftest
