#include "daemon/ledger/container_access.h"

#include "absl/strings/str_join.h"
#include "hal/status.h"

namespace accelslice {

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
  edits.env[kDevicesVariable] = absl::StrJoin(names, ",");
  return edits;
}

absl::StatusOr<ContainerEdits> SliceEdits(const Snapshot& snapshot, const Slice& slice) {
  ASSIGN_OR_RETURN(const Snapshot::Found found, snapshot.Find(slice.device));
  ASSIGN_OR_RETURN(ContainerEdits edits, found.planner->SliceEdits(*found.device, slice));
  edits.env[kDevicesVariable] = slice.device.str();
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
