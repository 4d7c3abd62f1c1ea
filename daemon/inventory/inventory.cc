#include "daemon/inventory/inventory.h"

#include <algorithm>
#include <set>
#include <thread>

#include "daemon/inventory/configured_devices.h"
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

// Whether Configure could change anything.
bool CanConfigure(Prober& prober, const DeviceOwners& owners) {
  const std::optional<std::set<DeviceId>> unconfigured = prober.Unconfigured();
  return !unconfigured || !std::ranges::includes(owners.HeldDevices(), *unconfigured);
}

// A backend that is off only because nobody has said otherwise tells of the cards that it could
// serve.
Prober::Sink WithNotice(const Backend& backend, const HostRoot& root, const LiveConfig& config,
                        const Prober::Sink& sink) {
  if (backend.enabled_by_default) return sink;
  return [&backend, &config, sink,
          bus = PciBus(root)](const std::shared_ptr<const BackendDevices>& scanned) mutable {
    auto noted = std::make_shared<BackendDevices>(*scanned);
    if (!config.Get()->ForBackend(backend.name).enabled.has_value() &&
        std::ranges::all_of(scanned->devices, IsDisabled) &&
        backend.library->hardware_present(bus)) {
      noted->notice = absl::StrCat(
          backend.name, ": cards were found but are not served; remove the vendor's own ",
          "plugin from this node, and set backends.", backend.name, ".enabled to true");
    }
    sink(std::move(noted));
  };
}

// The slot decides the root, so each address is looked up until it has one, and then no more.
Prober::Sink WithPcieRoots(const HostRoot& root, const Prober::Sink& sink) {
  return [&root, sink, known = std::map<PciAddress, std::string>()](
             const std::shared_ptr<const BackendDevices>& scanned) mutable {
    if (scanned->given_to_dra.empty()) return sink(scanned);
    for (const Device& device : scanned->devices) {
      if (known.contains(device.pci_address)) continue;
      const std::string path = root.Resolve(device.pci_address.SysfsPath()).value_or("");
      if (!path.starts_with("/sys/devices/pci")) continue;
      const size_t start = path.find("pci");
      known[device.pci_address] = path.substr(start, path.find('/', start) - start);
    }
    auto located = std::make_shared<BackendDevices>(*scanned);
    located->pcie_roots = known;
    sink(std::move(located));
  };
}

}  // namespace

Inventory::Inventory(std::span<const Backend> backends, HostRoot root, const LiveConfig& config,
                     const Clock& clock, const Prober::Sink& sink, DriverWrapper wrap)
    : root_(std::move(root)), config_(config), clock_(clock), wrap_(std::move(wrap)) {
  for (const Backend& backend : backends) {
    auto prober = std::make_unique<Prober>(
        backend, clock, WithNotice(backend, root_, config, WithPcieRoots(root_, sink)));
    ApplyConfig(scanners_[backend.name] = {&backend, std::move(prober)});
  }
}

void Inventory::Remember(const std::vector<Device>& known) {
  for (auto& [name, scanner] : scanners_) {
    std::vector<Device> own = known;
    std::erase_if(own, [&name = name](const Device& device) { return device.backend != name; });
    scanner.prober->Remember(std::move(own));
  }
}

void Inventory::Dismiss(const Device& device) {
  Scanner& scanner = scanners_.at(device.backend);
  scanner.prober->Dismiss(device.id);
  scanner.task->Wake();
}

void Inventory::ScanOnce() {
  std::vector<std::jthread> scans;
  scans.reserve(scanners_.size());
  for (auto& [name, scanner] : scanners_) {
    scans.emplace_back([prober = scanner.prober.get()] { prober->Probe(); });
  }
}

void Inventory::AddTasks(Loop& loop, DeviceOwners& owners) {
  // A card's nodes come and go in a burst, which one scan should cover.
  constexpr auto kBurst = std::chrono::milliseconds(10);
  for (auto& [name, scanner] : scanners_) {
    scanner.task = &loop.Add({.name = "scanning " + name, .may_block = true, .wake_delay = kBurst},
                             [this, &loop, &owners, &scanner = scanner](TimePoint) {
                               Scan(scanner, owners);
                               return loop.clock().Now() + scanner.config->probe_interval;
                             });
  }
}

void Inventory::Refresh() {
  for (auto& [name, scanner] : scanners_) scanner.task->Wake();
}

void Inventory::Interrupt() {
  const MutexLock lock(mutex_);
  for (const auto& [name, weak] : workers_) {
    if (const auto worker = weak.lock()) worker->Interrupt();
  }
}

std::map<std::string, int> Inventory::WorkerRestarts() const {
  std::map<std::string, int> restarts;
  const MutexLock lock(mutex_);
  for (const auto& [name, weak] : workers_) {
    if (unwanted_.contains(name)) continue;
    if (const auto worker = weak.lock()) restarts[name] = worker->restarts();
  }
  return restarts;
}

absl::Status Inventory::CreatePartition(const std::string& backend, const Slice& slice) {
  return scanners_.at(backend).prober->CreatePartition(slice);
}

absl::Status Inventory::DestroyPartition(const std::string& backend, const Slice& slice) {
  return scanners_.at(backend).prober->DestroyPartition(slice);
}

void Inventory::Scan(Scanner& scanner, DeviceOwners& owners) {
  ApplyConfig(scanner);
  if (scanner.config->provisional) return;
  Prober& prober = *scanner.prober;
  std::shared_ptr<const BackendDevices> scanned;
  const auto configure = [&](const std::set<DeviceId>& held) {
    scanned = prober.ConfigureAndProbe(held);
  };
  if (scanner.config->ForBackend(scanner.backend->name).settings.empty() ||
      !CanConfigure(prober, owners) || !owners.Reconfigure(*scanner.backend, configure)) {
    scanned = prober.Probe();
  }
  for (const std::string& directory : NodeDirectories(*scanned)) {
    scanner.task->WatchDirectory(root_.Path(directory));
  }
  const MutexLock lock(mutex_);
  if (scanned->problems.empty() &&
      IsUnwanted(*scanner.config, *scanner.backend, scanned->devices)) {
    unwanted_.insert(scanned->backend);
  } else {
    unwanted_.erase(scanned->backend);
  }
}

void Inventory::ApplyConfig(Scanner& scanner) {
  const std::shared_ptr<const Config> before = std::exchange(scanner.config, config_.Get());
  if (before != scanner.config) scanner.prober->SetConfig(*scanner.config);
  Config::BackendConfig wanted = scanner.config->ForBackend(scanner.backend->name);
  wanted.enabled = scanner.config->Scans(*scanner.backend);
  // These are no concern of a driver's.
  wanted.form.reset();
  wanted.front_end.reset();
  if (wanted != scanner.driver_config &&
      scanner.prober->ReplaceDriver([&] { return MakeDriver(*scanner.backend, wanted); })) {
    scanner.driver_config = wanted;
  }
}

std::shared_ptr<SupervisedDriver> Inventory::MakeDriver(const Backend& backend,
                                                        const Config::BackendConfig& config) {
  if (!*config.enabled) return nullptr;
  if (!backend.library) {
    return wrap_(
        std::make_shared<DeadlineDriver>(backend.make_driver(root_, config.settings), Deadlines()));
  }
  auto worker =
      std::make_shared<WorkerDriver>(backend, root_, config.settings, Deadlines(), clock_);
  const MutexLock lock(mutex_);
  workers_[backend.name] = worker;
  return wrap_(worker);
}

}  // namespace accelslice
