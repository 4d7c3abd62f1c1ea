// Keeps looking at the node's hardware. Each backend has a thread of its own, so that one that
// hangs holds up no other. It scans at the probe interval, and at once when a device node comes or
// goes. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <thread>

#include "daemon/base/alarm.h"
#include "daemon/config/live_config.h"
#include "daemon/inventory/prober.h"
#include "daemon/inventory/worker_driver.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class Inventory : public Hardware {
 public:
  // Touches no hardware yet. `backends` and `config` must outlive the inventory. Every backend
  // reports to `sink`; one that is turned off reports no devices.
  Inventory(std::span<const Backend> backends, HostRoot root, const LiveConfig& config,
            const Prober::Sink& sink);
  ~Inventory() override { Stop(); }

  size_t size() const { return watches_.size(); }

  // Scans all the backends side by side, and changes nothing.
  void ScanOnce();

  // The backends' settings are applied in `ledger`'s turns.
  void Start(Ledger& ledger);
  // Takes up a new configuration without waiting for the next scan.
  void Refresh();
  void Stop();

  // By backend, for those that have a worker.
  std::map<std::string, int> WorkerRestarts() const;

  absl::Status CreatePartition(const std::string& backend, const Slice& slice) override;
  absl::Status DestroyPartition(const std::string& backend, const Slice& slice) override;

 private:
  struct Watch {
    const Backend* backend = nullptr;
    std::unique_ptr<Prober> prober;
    std::shared_ptr<const Config> applied;  // Only the watch's thread uses it.
    Alarm alarm;
    std::thread thread;
  };

  void Run(Watch& watch, Ledger& ledger);
  // Gives the prober the configuration in force, and a new driver if that needs one.
  void Apply(Watch& watch);
  std::shared_ptr<Driver> MakeDriver(const Backend& backend, const Config::BackendConfig& config);

  const HostRoot root_;
  const LiveConfig& config_;
  std::map<std::string, Watch> watches_;

  mutable Mutex mutex_;
  std::map<std::string, std::weak_ptr<WorkerDriver>> workers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
