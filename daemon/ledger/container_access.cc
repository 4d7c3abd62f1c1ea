#include "daemon/ledger/container_access.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "daemon/cdi/needs_cdi.h"
#include "hal/status.h"

namespace accelslice {
namespace {

void AddVariables(const std::string& devices, ContainerEdits& edits) {
  edits.env.insert(edits.guards.begin(), edits.guards.end());
  edits.env[kDevicesVariable] = devices;
}

// Whole devices that a scheduler has chosen are allocated as tokens, and come through CDI alone.
bool IsAllocatedByDeviceId(const ContainerRequest& container) {
  return !container.whole.empty() && std::ranges::any_of(container.ids, [&](const auto& entry) {
    return std::ranges::count(entry.second, container.whole.front().str()) > 0;
  });
}

}  // namespace

absl::StatusOr<ContainerEdits> WholeDeviceEdits(const Snapshot& snapshot,
                                                std::span<const DeviceId> ids) {
  const Planner* planner = nullptr;
  std::vector<const Device*> devices;
  std::vector<std::string> names;
  for (const DeviceId& id : ids) {
    ASSIGN_OR_RETURN(const Snapshot::Found found, snapshot.Find(id));
    planner = found.planner;
    devices.push_back(found.device);
    names.push_back(id.str());
  }
  ContainerEdits edits = planner->WholeEdits(devices);
  AddVariables(absl::StrJoin(names, ","), edits);
  return edits;
}

absl::StatusOr<ContainerEdits> SliceEdits(const Snapshot& snapshot, const Slice& slice) {
  ASSIGN_OR_RETURN(const Snapshot::Found found, snapshot.Find(slice.device));
  ASSIGN_OR_RETURN(ContainerEdits edits, found.planner->SliceEdits(*found.device, slice));
  AddVariables(slice.device.str(), edits);
  edits.env["ACCELSLICE_MEMORY_MIB"] = absl::StrCat(slice.memory.count());
  edits.env["ACCELSLICE_CORE_PERCENT"] = absl::StrCat(slice.core_percent);
  return edits;
}

absl::StatusOr<Spec> MakeSpec(const Snapshot& snapshot, const Grant& grant,
                              const ContainerRequest& container) {
  const auto edits_of = [&](const ContainerRequest& request) {
    return request.slice ? SliceEdits(snapshot, grant.slices[*request.slice])
                         : WholeDeviceEdits(snapshot, request.whole);
  };
  Spec spec = {.names = container.cdi_names};
  ASSIGN_OR_RETURN(spec.edits, edits_of(container));
  if (IsAllocatedByDeviceId(container)) spec.edits = BeyondAllocate(std::move(spec.edits));
  if (container.slice && NeedsLimiter(grant.slices[*container.slice])) {
    spec.limiter_cap = grant.slices[*container.slice].memory;
  }
  // A container has a spec for each resource, and of two mounts at one path it sees only one.
  for (const ContainerRequest& other : grant.request.containers) {
    if (spec.edits.links.empty() || other.name != container.name || other == container) continue;
    if (absl::StatusOr<ContainerEdits> edits = edits_of(other); edits.ok()) {
      spec.edits.links.merge(edits->links);
    }
  }
  return spec;
}

}  // namespace accelslice
