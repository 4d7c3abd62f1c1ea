#include "daemon/inventory/prober.h"

#include <algorithm>

#include "daemon/base/log.h"
#include "daemon/inventory/configured_devices.h"
#include "hal/status.h"
#include "hal/utf8.h"

namespace accelslice {
namespace {

void LogChanges(const BackendDevices& before, const BackendDevices& after) {
  for (const Device& device : after.devices) {
    const auto known = std::ranges::find(before.devices, device.id, &Device::id);
    if (known == before.devices.end()) {
      Log(LogLevel::kInfo, "found ", device.id.str(), ": ", device.model, " at ",
          device.pci_address.ToString());
    }
    const bool was_disabled = known != before.devices.end() && IsDisabled(*known);
    if (IsDisabled(device) != was_disabled) {
      Log(LogLevel::kInfo, device.id.str(), was_disabled ? " is enabled again" : " is disabled by ",
          DisabledBy(device));
    }
    if (device.health == (known == before.devices.end() ? Health() : known->health)) continue;
    if (device.health.healthy()) {
      Log(LogLevel::kInfo, device.id.str(), " is healthy again");
    } else {
      Log(LogLevel::kWarning, device.id.str(), " is ", Name(device.health.state), ": ",
          device.health.reason);
    }
  }
  for (const Device& device : after.absent) {
    const auto known = std::ranges::find(before.absent, device.id, &Device::id);
    if (!IsDisabled(device) && (known == before.absent.end() || IsDisabled(*known)))
      Log(LogLevel::kWarning, device.id.str(), " is missing from ", device.pci_address.ToString());
  }
  for (const Problem& problem : after.problems) {
    if (std::ranges::count(before.problems, problem) == 0) Log(LogLevel::kWarning, problem.text);
  }
}

}  // namespace

Prober::Prober(const Backend& backend, const Clock& clock, Sink sink)
    : backend_(backend), clock_(clock), sink_(std::move(sink)) {}

void Prober::SetConfig(Config config) {
  const MutexLock lock(mutex_);
  config_ = std::move(config);
}

bool Prober::ReplaceDriver(absl::FunctionRef<std::shared_ptr<SupervisedDriver>()> make) {
  const MutexLock lock(mutex_);
  if (driver_ != nullptr && driver_->IsChangingHardware()) return false;
  driver_ = make();
  configured_ = false;
  scan_ = absl::UnavailableError("the backend is being reconfigured");
  if (driver_ == nullptr) history_.RecordDriverOff();
  return true;
}

void Prober::Remember(std::vector<Device> known) {
  const MutexLock lock(mutex_);
  history_ = DeviceHistory(std::move(known));
}

void Prober::Dismiss(const DeviceId& id) {
  const MutexLock lock(mutex_);
  history_.Dismiss(id);
}

std::shared_ptr<const BackendDevices> Prober::Probe() {
  const MutexLock lock(mutex_);
  Scan();
  return devices_;
}

std::optional<std::set<DeviceId>> Prober::Unconfigured() {
  const MutexLock lock(mutex_);
  if (!configured_) return std::nullopt;
  if (!scan_.ok()) return std::set<DeviceId>();
  std::set<DeviceId> unconfigured = scan_->unconfigured;
  for (const Device& device : devices_->devices) {
    if (IsDisabled(device)) unconfigured.erase(device.id);
  }
  return unconfigured;
}

std::shared_ptr<const BackendDevices> Prober::ConfigureAndProbe(const std::set<DeviceId>& held) {
  const MutexLock lock(mutex_);
  AskDriver();
  configured_ = scan_.ok();
  if (configured_ && driver_ != nullptr) {
    std::set<DeviceId> spared = held;
    for (const Device& device : scan_->devices) {
      if (!config_.DisablingEntry(backend_, device).empty()) spared.insert(device.id);
    }
    driver_->Configure(spared);
    // No device is offered in a shape that it has just lost.
    if (!scan_->unconfigured.empty()) AskDriver();
  }
  ReportScan();
  return devices_;
}

absl::Status Prober::CreatePartition(const Slice& slice) {
  return Ensure(true, &Driver::CreatePartition, slice);
}

absl::Status Prober::DestroyPartition(const Slice& slice) {
  return Ensure(false, &Driver::DestroyPartition, slice);
}

absl::Status Prober::Ensure(bool wanted, Change change, const Slice& slice) {
  if (!answering_) {
    return absl::UnavailableError(absl::StrCat("the ", backend_.name, " driver is not answering"));
  }
  const MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const Device* device, Present(slice.device));
  // A release always reaches the driver, since a half-made partition is not listed under its name.
  if (wanted && device->partitions.contains(slice.partition)) return absl::OkStatus();

  const absl::Status changed = (*driver_.*change)(*device, slice);
  Scan();
  RETURN_IF_ERROR(changed);
  ASSIGN_OR_RETURN(device, Present(slice.device));
  if (device->partitions.contains(slice.partition) == wanted) return absl::OkStatus();
  return absl::InternalError("the driver reported success, but the hardware did not change");
}

absl::StatusOr<const Device*> Prober::Present(const DeviceId& id) {
  RETURN_IF_ERROR(scan_.status());
  const auto device = std::ranges::find(scan_->devices, id, &Device::id);
  if (device == scan_->devices.end()) return absl::NotFoundError("the device has vanished");
  // Such a device's partitions could not be read, so their absence proves nothing.
  if (device->health.state == Health::State::kUnknown) {
    return absl::UnavailableError(device->health.reason);
  }
  return &*device;
}

void Prober::Scan() {
  AskDriver();
  ReportScan();
}

void Prober::AskDriver() {
  scan_ = driver_ != nullptr ? driver_->Scan() : ScanResult();
  if (scan_.ok()) MakeValidUtf8(*scan_);
  answering_ = scan_.ok();
}

void Prober::ReportScan() {
  auto scanned =
      std::make_shared<BackendDevices>(BackendDevices{backend_.name, backend_.planner.get()});
  if (scan_.ok()) {
    // Three good probes in a row span two intervals.
    history_.RecordScan(scan_->devices, clock_.Now(), 2 * config_.probe_interval);
    scanned->problems = scan_->problems;
  } else {
    const absl::Status cause(scan_.status().code(), ValidUtf8(scan_.status().message()));
    history_.RecordFailure(cause);
    scanned->problems.emplace_back(cause.message());
  }
  for (Problem& problem : scanned->problems) problem.text.insert(0, backend_.name + ": ");
  scanned->devices = history_.devices();
  scanned->vanished = history_.vanished();
  for (Device& device : scanned->devices) {
    if (device.unsliceable.empty() && (device.nominal_gib <= 0 || device.memory <= Mebibytes())) {
      device.unsliceable = "its memory size is unknown";
    }
  }
  scanned->absent = history_.absent();
  for (Device& device : scanned->absent) {
    device.health = MayOverlook(*scanned, device.pci_address)
                        ? Health::Unknown("the device is missing, or its backend cannot see it")
                        : Health::Unhealthy("the device is missing");
  }
  ApplyDeviceSettings(config_, backend_, *scanned);
  LogChanges(*devices_, *scanned);
  devices_ = std::move(scanned);
  sink_(devices_);
}

}  // namespace accelslice
