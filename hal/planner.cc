#include "hal/planner.h"

#include <algorithm>

namespace accelslice {

std::vector<std::string> DeviceUsage::ForeignPartitions() const {
  std::vector<std::string> foreign;
  for (const auto& [name, attributes] : device->partitions) {
    if (std::ranges::count(slices, name, &Slice::partition) == 0) foreign.push_back(name);
  }
  return foreign;
}

Mebibytes ScaledMemory(const Request& request, const Device& device) {
  return Mebibytes(request.memory.count() * device.memory.count() /
                   Mebibytes::FromGib(device.nominal_gib).count());
}

int CoreSteps(const Request& request, const Device& device, int steps) {
  const int64_t share = request.core_percent ? int64_t{steps} * *request.core_percent / 100
                                             : steps * request.memory.count() /
                                                   Mebibytes::FromGib(device.nominal_gib).count();
  return std::max(1, static_cast<int>(share));
}

Mebibytes FreeMemory(const DeviceUsage& usage) {
  Mebibytes used;
  for (const Slice* slice : usage.slices) used += slice->memory;
  return std::max(Mebibytes(), usage.device->memory - used);
}

int FreeGib(const DeviceUsage& usage) {
  const Device& device = *usage.device;
  return static_cast<int>(FreeMemory(usage).count() * device.nominal_gib / device.memory.count());
}

ContainerEdits NodeEdits(std::span<const Device* const> devices) {
  ContainerEdits edits;
  for (const Device* device : devices) {
    for (const std::string& node : device->device_nodes) edits.AddNode(node);
  }
  return edits;
}

}  // namespace accelslice
