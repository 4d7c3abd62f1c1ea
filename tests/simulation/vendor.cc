#include "tests/simulation/vendor.h"

#include <algorithm>

#include "backends/backends.h"
#include "tests/integration/assertions.h"

namespace accelslice::sim {

Vendor::Vendor(const std::string& profile) {
  Must(Create(profile, host_.Path()));
  kernel_ = Must(Kernel::Start(host_.Path()));
  for (const Backend& backend : AllBackends()) {
    backend_ = backend;
    driver_ = backend.make_driver(host_.root(), {});
    devices_ = {backend.name, backend.planner.get(),
                driver_->Scan().value_or(ScanResult()).devices};
    if (devices_.devices.empty()) continue;
    devices_.devices.resize(2);
    for (Device& device : devices_.devices) device.form = Form::kEither;
    return;
  }
  throw std::runtime_error("no backend finds a device in " + profile);
}

const Attributes& Vendor::PartitionOf(const Slice& slice) {
  const std::pair key(slice.device, slice.partition);
  if (!partitions_.contains(key)) {
    Must(driver_->CreatePartition(Scanned(slice.device), slice));
    const Device partitioned = Scanned(slice.device);
    partitions_[key] = partitioned.partitions.at(slice.partition);
    Must(driver_->DestroyPartition(partitioned, slice));
  }
  return partitions_.at(key);
}

Device Vendor::Scanned(const DeviceId& id) {
  const ScanResult scan = Must(driver_->Scan());
  const auto device = std::ranges::find(scan.devices, id, &Device::id);
  if (device == scan.devices.end()) throw std::runtime_error(id.str() + " has vanished");
  return *device;
}

}  // namespace accelslice::sim
