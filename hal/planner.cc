#include "hal/planner.h"

#include <algorithm>

namespace accelslice {

std::vector<std::string> Tenancy::ForeignCarvings() const {
  std::vector<std::string> foreign;
  for (const auto& [name, attributes] : device->carvings) {
    if (std::ranges::count(slices, name, &Slice::carving) == 0) foreign.push_back(name);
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

Mebibytes FreeMemory(const Tenancy& tenancy) {
  Mebibytes used;
  for (const Slice* slice : tenancy.slices) used += slice->memory;
  return std::max(Mebibytes(), tenancy.device->memory - used);
}

int FreeGib(const Tenancy& tenancy) {
  const Device& device = *tenancy.device;
  return static_cast<int>(FreeMemory(tenancy).count() * device.nominal_gib / device.memory.count());
}

ContainerEdits NodeEdits(std::span<const Device* const> devices) {
  ContainerEdits edits;
  for (const Device* device : devices) {
    for (const std::string& node : device->device_nodes) edits.AddNode(node);
  }
  return edits;
}

}  // namespace accelslice
