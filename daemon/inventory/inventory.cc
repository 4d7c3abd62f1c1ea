#include "daemon/inventory/inventory.h"

#include <set>

#include "daemon/inventory/deadline_driver.h"

namespace accelslice {
namespace {

std::set<std::string> NodeDirectories(const Fleet& fleet) {
  std::set<std::string> directories;
  for (const Device& device : fleet.devices) {
    for (const std::string& node : device.device_nodes) {
      directories.insert(node.substr(0, node.rfind('/')));
    }
  }
  return directories;
}

}  // namespace

Inventory::Inventory(std::span<const Backend> backends, HostRoot root, const Config& config,
                     const Prober::Sink& sink)
    : root_(std::move(root)), interval_(config.probe_interval) {
  for (const Backend& backend : backends) {
    const Config::BackendConfig own = config.ForBackend(backend.name);
    if (!own.enabled) continue;
    Watch& watch = watches_[backend.name];
    std::unique_ptr<Driver> driver;
    if (backend.library) {
      auto worker = std::make_unique<WorkerDriver>(backend, root_, own.settings, Deadlines());
      watch.worker = worker.get();
      driver = std::move(worker);
    } else {
      driver =
          std::make_unique<DeadlineDriver>(backend.make_driver(root_, own.settings), Deadlines());
    }
    watch.prober = std::make_unique<Prober>(backend, std::move(driver), config, sink);
  }
}

void Inventory::ScanOnce() {
  std::vector<std::jthread> scans;
  scans.reserve(watches_.size());
  for (auto& [name, watch] : watches_)
    scans.emplace_back([prober = watch.prober.get()] { prober->Probe(); });
}

void Inventory::Start(Ledger& ledger) {
  for (auto& [name, watch] : watches_) {
    watch.thread = std::thread(&Inventory::Run, this, name, std::ref(watch), std::ref(ledger));
  }
}

void Inventory::Stop() {
  for (auto& [name, watch] : watches_) {
    watch.alarm.Stop();
    if (watch.worker != nullptr) watch.worker->Interrupt();
  }
  for (auto& [name, watch] : watches_) {
    if (watch.thread.joinable()) watch.thread.join();
  }
}

absl::Status Inventory::Carve(const std::string& backend, const Slice& slice) {
  return watches_.at(backend).prober->Carve(slice);
}

absl::Status Inventory::Release(const std::string& backend, const Slice& slice) {
  return watches_.at(backend).prober->Release(slice);
}

void Inventory::Run(const std::string& backend, Watch& watch, Ledger& ledger) const {
  // A card's nodes come and go in a burst, which one scan should cover.
  constexpr auto kBurst = std::chrono::milliseconds(10);
  while (true) {
    std::shared_ptr<const Fleet> fleet;
    if (watch.prober->HasSettings()) {
      ledger.Reshape(backend, [&](const std::set<DeviceId>& held) {
        watch.prober->Configure(held);
        fleet = watch.prober->Probe();
      });
    } else {
      fleet = watch.prober->Probe();
    }
    for (const std::string& directory : NodeDirectories(*fleet)) {
      watch.alarm.Watch(root_.Path(directory));
    }
    const Clock::time_point due = Clock::now() + interval_;
    if (!watch.alarm.SleepUntil(due)) return;
    if (Clock::now() < due && !watch.alarm.Pause(kBurst)) return;
  }
}

}  // namespace accelslice
