#include "daemon/deviceplugin/hami/hami_mode.h"

#include <algorithm>
#include <set>

#include "daemon/deviceplugin/hami/pod_choices.h"
#include "daemon/ledger/grouping.h"
#include "daemon/ledger/node_state.h"
#include "hal/status.h"

namespace accelslice {
namespace {

Snapshot Without(Snapshot snapshot, const std::set<DeviceId>& devices) {
  for (auto& [backend, scanned] : snapshot.backends) {
    auto rest = std::make_shared<BackendDevices>(*scanned);
    std::erase_if(rest->devices, [&](const Device& device) { return devices.contains(device.id); });
    scanned = std::move(rest);
  }
  return snapshot;
}

}  // namespace

void HamiMode::AddDeviceLists(const Snapshot& snapshot, DeviceLists& lists) const {
  NodeState node_state(snapshot, FrontEnd::kDevicePlugin);
  std::set<DeviceId> taken;  // From the stock mode.
  const HamiPools pools = HamiPoolsOf(snapshot, scheduler_);
  for (const auto& [resource, pool] : pools) {
    // The scheduler counts the room on each device, so the tokens need only not run out first.
    int free = 0;
    bool served = false;
    for (const HamiDevice& hami : pool.devices) {
      taken.insert(hami.device->id);
      const DeviceState& state = *node_state.Find(hami.device->id);
      served |= state.front_end == FrontEnd::kDevicePlugin;
      const int containers =
          state.whole_owner != nullptr ? 1 : static_cast<int>(state.usage->slices.size());
      if (state.InService().ok()) free += std::max(0, hami.max_containers - containers);
    }
    if (served) lists[resource].AddTokens("seat-", free);
  }
  // One list cannot hold both a pool's tokens and the ids of devices outside it.
  for (const DeviceState& state : node_state.devices()) {
    const Device& device = state.device();
    if (device.form != Form::kSliced && pools.contains(device.resource)) taken.insert(device.id);
  }
  stock_.AddDeviceLists(Without(snapshot, taken), lists);
}

absl::StatusOr<AllocationRequest> HamiMode::ReadRequest(const Snapshot& snapshot,
                                                        const PodRecord& record) const {
  const HamiPools pools = HamiPoolsOf(snapshot, scheduler_);
  PodRecord outside_pools = {record.pod, {}, record.lasting_containers};
  std::map<std::string, std::vector<Assignment>> pooled;
  for (const Assignment& assignment : record.assignments) {
    (pools.contains(assignment.resource) ? pooled[assignment.resource] : outside_pools.assignments)
        .push_back(assignment);
  }
  ASSIGN_OR_RETURN(AllocationRequest request, stock_.ReadRequest(snapshot, outside_pools));
  if (pooled.empty()) return request;

  ASSIGN_OR_RETURN(const PodObject pod,
                   Annotate(cache_.FindPod(record.pod), "cannot read the pod's annotations"));
  request.owner = pod.pod;
  const size_t unpooled = request.containers.size();
  for (const auto& [resource, assignments] : pooled) {
    RETURN_IF_ERROR(AddChosen(pod, pools.at(resource), assignments, request));
  }
  for (const ContainerRequest& container : std::span(request.containers).subspan(unpooled)) {
    RETURN_IF_ERROR(Annotate(CheckGroup(snapshot, container.whole), "container " + container.name));
  }
  return request;
}

}  // namespace accelslice
