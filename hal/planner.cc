#include "hal/planner.h"

#include <algorithm>
#include <array>

#include "hal/status.h"

namespace accelslice {
namespace {

template <typename Entry>
void AppendMissing(const std::vector<Entry>& more, std::vector<Entry>& entries) {
  for (const Entry& entry : more) {
    if (std::ranges::count(entries, entry) == 0) entries.push_back(entry);
  }
}

}  // namespace

std::vector<std::string> DeviceUsage::ForeignPartitions() const {
  std::vector<std::string> foreign;
  for (const auto& [name, attributes] : device->partitions) {
    if (std::ranges::count(slices, name, &Slice::partition) == 0) foreign.push_back(name);
  }
  return foreign;
}

bool Planner::AreLinked(const Device& a, const Device& b) const {
  return a.pci_address == b.pci_address ||
         (a.fabric_peers.contains(b.pci_address) && b.fabric_peers.contains(a.pci_address));
}

absl::StatusOr<ContainerEdits> Planner::CombinedEdits(std::span<const DeviceShare> shares) const {
  return absl::FailedPreconditionError(absl::StrCat(
      "a container with a slice of ", shares.front().device->model, " can use no other beside it"));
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

absl::StatusOr<ContainerEdits> MergedEdits(const Planner& planner,
                                           std::span<const DeviceShare> shares) {
  ContainerEdits merged;
  for (const auto& [device, slice] : shares) {
    ContainerEdits edits;
    if (slice == nullptr) {
      edits = planner.WholeEdits(std::array{device});
    } else {
      ASSIGN_OR_RETURN(edits, planner.SliceEdits(*device, *slice));
    }
    merged.env.merge(edits.env);
    merged.guards.merge(edits.guards);
    merged.files.merge(edits.files);
    merged.links.merge(edits.links);
    AppendMissing(edits.nodes, merged.nodes);
    AppendMissing(edits.mounts, merged.mounts);
    AppendMissing(edits.hooks, merged.hooks);
    AppendMissing(edits.library_directories, merged.library_directories);
  }
  return merged;
}

}  // namespace accelslice
