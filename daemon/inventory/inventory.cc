#include "daemon/inventory/inventory.h"

#include <algorithm>
#include <set>

#include "daemon/inventory/deadline_driver.h"

namespace accelslice {
namespace {

std::set<std::string> NodeDirectories(const BackendDevices& scanned) {
  std::set<std::string> directories;
  for (const Device& device : scanned.devices) {
    for (const std::string& node : device.device_nodes) {
      directories.insert(node.substr(0, node.rfind('/')));
    }
  }
  return directories;
}

// Which devices another plugin's pods hold can be told only after a scan.
bool HoldersUnknown(const Snapshot& snapshot, const Backend& backend) {
  return !snapshot.backends.contains(backend.name) &&
         std::ranges::any_of(backend.resources, [&](const std::string& resource) {
           return snapshot.reservations.foreign.contains(resource);
         });
}

}  // namespace

Inventory::Inventory(std::span<const Backend> backends, HostRoot root, const LiveConfig& config,
                     const Prober::Sink& sink)
    : root_(std::move(root)), config_(config) {
  for (const Backend& backend : backends) {
    Watch& watch = watches_[backend.name];
    watch.backend = &backend;
    watch.applied = config.Get();
    watch.prober = std::make_unique<Prober>(
        backend, MakeDriver(backend, watch.applied->ForBackend(backend.name)), *watch.applied,
        sink);
  }
}

void Inventory::ScanOnce() {
  std::vector<std::jthread> scans;
  scans.reserve(watches_.size());
  for (auto& [name, watch] : watches_) {
    scans.emplace_back([prober = watch.prober.get()] { prober->Probe(); });
  }
}

void Inventory::Start(Ledger& ledger) {
  for (auto& [name, watch] : watches_) {
    watch.thread = std::thread(&Inventory::Run, this, std::ref(watch), std::ref(ledger));
  }
}

void Inventory::Refresh() {
  for (auto& [name, watch] : watches_) watch.alarm.Ring();
}

void Inventory::Stop() {
  for (auto& [name, watch] : watches_) watch.alarm.Stop();
  {
    const MutexLock lock(mutex_);
    for (const auto& [name, weak] : workers_) {
      if (const auto worker = weak.lock()) worker->Interrupt();
    }
  }
  for (auto& [name, watch] : watches_) {
    if (watch.thread.joinable()) watch.thread.join();
  }
}

std::map<std::string, int> Inventory::WorkerRestarts() const {
  std::map<std::string, int> restarts;
  const MutexLock lock(mutex_);
  for (const auto& [name, weak] : workers_) {
    if (const auto worker = weak.lock()) restarts[name] = worker->restarts();
  }
  return restarts;
}

absl::Status Inventory::CreatePartition(const std::string& backend, const Slice& slice) {
  return watches_.at(backend).prober->CreatePartition(slice);
}

absl::Status Inventory::DestroyPartition(const std::string& backend, const Slice& slice) {
  return watches_.at(backend).prober->DestroyPartition(slice);
}

void Inventory::Run(Watch& watch, Ledger& ledger) {
  const std::string& backend = watch.backend->name;
  // A card's nodes come and go in a burst, which one scan should cover.
  constexpr auto kBurst = std::chrono::milliseconds(10);
  while (true) {
    std::shared_ptr<const BackendDevices> scanned;
    Apply(watch);
    if (!watch.applied->ForBackend(backend).settings.empty() &&
        !HoldersUnknown(*ledger.snapshot(), *watch.backend)) {
      ledger.Reshape(backend, [&](const std::set<DeviceId>& held) {
        watch.prober->Configure(held);
        scanned = watch.prober->Probe();
      });
    } else {
      scanned = watch.prober->Probe();
    }
    for (const std::string& directory : NodeDirectories(*scanned)) {
      watch.alarm.Watch(root_.Path(directory));
    }
    const TimePoint due = SteadyClock::now() + watch.applied->probe_interval;
    if (!watch.alarm.SleepUntil(due)) return;
    if (SteadyClock::now() < due && !watch.alarm.Pause(kBurst)) return;
  }
}

void Inventory::Apply(Watch& watch) {
  const std::shared_ptr<const Config> before = std::exchange(watch.applied, config_.Get());
  if (before == watch.applied) return;
  watch.prober->SetConfig(*watch.applied);
  const Config::BackendConfig was = before->ForBackend(watch.backend->name);
  const Config::BackendConfig now = watch.applied->ForBackend(watch.backend->name);
  if (now.enabled != was.enabled || now.settings != was.settings) {
    watch.prober->SetDriver(MakeDriver(*watch.backend, now));
  }
}

std::shared_ptr<Driver> Inventory::MakeDriver(const Backend& backend,
                                              const Config::BackendConfig& config) {
  if (!config.enabled) return nullptr;
  if (!backend.library) {
    return std::make_shared<DeadlineDriver>(backend.make_driver(root_, config.settings),
                                            Deadlines());
  }
  auto worker = std::make_shared<WorkerDriver>(backend, root_, config.settings, Deadlines());
  const MutexLock lock(mutex_);
  workers_[backend.name] = worker;
  return worker;
}

}  // namespace accelslice
