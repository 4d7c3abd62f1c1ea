#include "daemon/cdi/needs_cdi.h"

#include <algorithm>

#include "daemon/cdi/specs.h"

namespace accelslice {
namespace {

bool HasHooksOrFiles(const ContainerEdits& edits) {
  return !edits.hooks.empty() || !edits.files.empty();
}

bool RuntimeMakes(const DeviceNode& node) { return node.number.has_value(); }

// An image may know where a driver's own directory is, but not one that is put together for it.
bool GathersLibraries(const ContainerEdits& edits) {
  return std::ranges::any_of(edits.mounts, [&](const Mount& mount) {
    const std::string& path = mount.container_path;
    return std::ranges::count(edits.library_directories, path.substr(0, path.rfind('/'))) > 0;
  });
}

}  // namespace

bool GainsFromCdi(const ContainerEdits& edits) {
  return NeedsCdi(edits) || !edits.guards.empty() || !edits.links.empty() ||
         !edits.library_directories.empty();
}

bool NeedsCdi(const ContainerEdits& edits) {
  return HasHooksOrFiles(edits) || GathersLibraries(edits) ||
         std::ranges::any_of(edits.nodes, RuntimeMakes);
}

ContainerEdits BeyondAllocate(ContainerEdits edits) {
  // Release 0.1.0 repeated everything for these, and a pod may rely on owning their nodes.
  if (HasHooksOrFiles(edits)) return edits;
  std::erase_if(edits.env, [&](const auto& variable) {
    return variable.first != kDevicesVariable && !edits.guards.contains(variable.first);
  });
  std::erase_if(edits.nodes, [](const DeviceNode& node) { return !RuntimeMakes(node); });
  edits.mounts.clear();
  return edits;
}

}  // namespace accelslice
