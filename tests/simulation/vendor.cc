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
    fleet_ = {backend.name, backend.planner.get(), driver_->Scan().value_or(Survey()).devices};
    if (fleet_.devices.empty()) continue;
    fleet_.devices.resize(2);
    for (Device& device : fleet_.devices) device.form = Form::kEither;
    return;
  }
  throw std::runtime_error("no backend finds a device in " + profile);
}

const Attributes& Vendor::Carving(const Slice& slice) {
  const std::pair key(slice.device, slice.carving);
  if (!carvings_.contains(key)) {
    Must(driver_->Carve(Scanned(slice.device), slice));
    const Device carved = Scanned(slice.device);
    carvings_[key] = carved.carvings.at(slice.carving);
    Must(driver_->Release(carved, slice));
  }
  return carvings_.at(key);
}

Device Vendor::Scanned(const DeviceId& id) {
  const Survey survey = Must(driver_->Scan());
  const auto device = std::ranges::find(survey.devices, id, &Device::id);
  if (device == survey.devices.end()) throw std::runtime_error(id.str() + " has vanished");
  return *device;
}

}  // namespace accelslice::sim
