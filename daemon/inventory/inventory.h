// Keeps looking at the node's hardware. Each backend has a thread of its own, so that one that
// hangs holds up no other. It scans at the probe interval, and at once when a device node comes or
// goes. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <thread>

#include "daemon/config/config.h"
#include "daemon/inventory/prober.h"
#include "daemon/inventory/worker_driver.h"
#include "daemon/ledger/ledger.h"
#include "daemon/system/alarm.h"

namespace accelslice {

class Inventory : public Hardware {
 public:
  // Touches no hardware until Start. `backends` must outlive the inventory.
  Inventory(std::span<const Backend> backends, HostRoot root, const Config& config,
            const Prober::Sink& sink);
  ~Inventory() override { Stop(); }

  // How many backends report to the sink.
  size_t size() const { return watches_.size(); }

  // Scans all the backends side by side, and changes nothing.
  void ScanOnce();

  // The backends' settings are applied in `ledger`'s turns.
  void Start(Ledger& ledger);
  void Stop();

  absl::Status Carve(const std::string& backend, const Slice& slice) override;
  absl::Status Release(const std::string& backend, const Slice& slice) override;

 private:
  struct Watch {
    std::unique_ptr<Prober> prober;
    WorkerDriver* worker = nullptr;  // The prober's driver, if it is one.
    Alarm alarm;
    std::thread thread;
  };

  void Run(const std::string& backend, Watch& watch, Ledger& ledger) const;

  const HostRoot root_;
  const Clock::duration interval_;
  std::map<std::string, Watch> watches_;
};

}  // namespace accelslice
