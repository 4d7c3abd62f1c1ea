// Keeps scanning the node's hardware. Each backend is a task of its own, so that one that hangs
// holds up no other. It scans at the probe interval, and at once when a device node comes or goes.
// Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/config/live_config.h"
#include "daemon/inventory/prober.h"
#include "daemon/inventory/worker_driver.h"

namespace accelslice {

class Inventory : public Hardware {
 public:
  // Is given each new driver, and returns the one to call in its place.
  using DriverWrapper =
      std::function<std::shared_ptr<SupervisedDriver>(std::shared_ptr<SupervisedDriver>)>;

  // Touches no hardware yet. `backends` and `config` must outlive the inventory. Every backend
  // reports to `sink`; one that is turned off reports no devices.
  Inventory(std::span<const Backend> backends, HostRoot root, const LiveConfig& config,
            const Clock& clock, const Prober::Sink& sink, DriverWrapper wrap = std::identity());

  size_t size() const { return scanners_.size(); }

  // Takes the devices that the node had before this start. Call it before any scan.
  void Remember(const std::vector<Device>& known);
  // Forgets one that has vanished or is absent, as of a scan that it starts.
  void Dismiss(const Device& device);

  // Scans all the backends side by side, and changes nothing.
  void ScanOnce();

  // Adds the tasks that scan, and that apply the backends' settings. They do nothing while the
  // configuration is provisional.
  void AddTasks(Loop& loop, DeviceOwners& owners);
  // Takes up a new configuration without waiting for the next scan.
  void Refresh();
  // Ends the workers' calls, and fails all later ones.
  void Interrupt();

  // By backend, for those that have a worker.
  std::map<std::string, int> WorkerRestarts() const;

  absl::Status CreatePartition(const std::string& backend, const Slice& slice) override;
  absl::Status DestroyPartition(const std::string& backend, const Slice& slice) override;

 private:
  struct Scanner {
    const Backend* backend = nullptr;
    std::unique_ptr<Prober> prober;
    Loop::Task* task = nullptr;
    // What the prober and its driver were last given. Only the task uses them.
    std::shared_ptr<const Config> config;
    std::optional<Config::BackendConfig> driver_config;
  };

  void Scan(Scanner& scanner, DeviceOwners& owners);
  // Gives the prober the configuration in force, and a new driver if that needs one.
  void ApplyConfig(Scanner& scanner);
  std::shared_ptr<SupervisedDriver> MakeDriver(const Backend& backend,
                                               const Config::BackendConfig& config);

  const HostRoot root_;
  const LiveConfig& config_;
  const Clock& clock_;
  const DriverWrapper wrap_;
  std::map<std::string, Scanner> scanners_;
  mutable Mutex mutex_;
  std::map<std::string, std::weak_ptr<WorkerDriver>> workers_ ABSL_GUARDED_BY(mutex_);
  // Backends whose failures are not reported, and so neither are their restarts.
  std::set<std::string> unwanted_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
