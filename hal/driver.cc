#include "hal/driver.h"

#include "hal/utf8.h"

namespace accelslice {
namespace {

Attributes WithValidUtf8(const Attributes& attributes) {
  Attributes valid;
  for (const auto& [key, value] : attributes.all()) valid.Set(key, ValidUtf8(value));
  return valid;
}

}  // namespace

void MakeValidUtf8(ScanResult& scan) {
  for (Problem& problem : scan.problems) problem.text = ValidUtf8(problem.text);
  for (Device& device : scan.devices) {
    for (std::string* text :
         {&device.model, &device.driver_version, &device.unsliceable, &device.health.reason}) {
      *text = ValidUtf8(*text);
    }
    device.attributes = WithValidUtf8(device.attributes);
    for (const auto& [name, attributes] : std::exchange(device.partitions, {})) {
      device.partitions[ValidUtf8(name)] = WithValidUtf8(attributes);
    }
  }
}

}  // namespace accelslice
