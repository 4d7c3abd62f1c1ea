#include "daemon/deviceplugin/stock/stock_mode.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "daemon/config/config.h"
#include "daemon/deviceplugin/stock/slice_sharing.h"
#include "daemon/inventory/configured_devices.h"
#include "daemon/kubelet/takeover.h"
#include "daemon/ledger/node_state.h"
#include "hal/status.h"

namespace accelslice {
namespace {

void ListWholeDevice(const DeviceState& state, DeviceList& list) {
  const Device& device = state.device();
  list.names_devices = true;
  const auto held = std::ranges::find(list.entries, device.id.str(), &DeviceList::Entry::id);
  if (held != list.entries.end()) {
    held->numa_node = device.numa_node;
  } else if (const bool open = state.OpenWhole().ok();
             open || (!state.InService().ok() && !state.whole_owner)) {
    list.entries.push_back({device.id.str(), open, device.numa_node});
  }
}

// One request for each container and whole-device resource.
absl::StatusOr<std::vector<ContainerRequest>> ReadContainers(
    const Snapshot& snapshot, std::span<const Assignment> assignments) {
  std::map<std::pair<std::string, std::string>, ContainerRequest> containers;
  for (const Assignment& assignment : assignments) {
    absl::string_view resource = assignment.resource;
    const bool memory = absl::ConsumeSuffix(&resource, kMemorySuffix);
    const bool cores = !memory && absl::ConsumeSuffix(&resource, kCoreSuffix);
    ContainerRequest& container = containers[{assignment.container, std::string(resource)}];
    container.name = assignment.container;
    container.resource = std::string(resource);
    container.ids[assignment.resource] = assignment.ids;
    if (assignment.has_cdi_name) container.cdi_names.push_back(assignment.allocation_id);

    const int count = static_cast<int>(assignment.ids.size());
    if (memory) {
      container.request.memory = Mebibytes::FromGib(count);
    } else if (cores) {
      container.request.core_percent = count;
    } else {
      ASSIGN_OR_RETURN(container.whole, DevicesOf(snapshot, assignment));
    }
  }
  std::vector<ContainerRequest> list;
  list.reserve(containers.size());
  for (auto& [key, container] : containers) list.push_back(std::move(container));
  return list;
}

absl::Status CheckForm(const ContainerRequest& container) {
  const std::string memory = absl::StrCat(container.resource, kMemorySuffix);
  const std::string cores = absl::StrCat(container.resource, kCoreSuffix);
  const auto refuse = [&](const auto&... pieces) {
    return absl::InvalidArgumentError(
        absl::StrCat("container ", container.name, " asks for ", pieces...));
  };
  const Request& request = container.request;
  if (!container.whole.empty()) {
    if (request == Request()) return absl::OkStatus();
    return refuse("a whole device and a slice together; ask either for {", container.resource,
                  ": 1} or for {", memory, ": 16, ", cores, ": 25}");
  }
  if (request.memory == Mebibytes()) {
    return refuse("cores alone; a slice needs memory too, as in {", memory, ": 16, ", cores, ": ",
                  request.core_percent.value_or(0), "}");
  }
  if (request.core_percent > 100) {
    return refuse(*request.core_percent, " of ", cores,
                  "; a slice lies on one device, so ask for at most 100, or for whole ",
                  container.resource);
  }
  return absl::OkStatus();
}

}  // namespace

void StockMode::AddDeviceLists(const Snapshot& snapshot, DeviceLists& lists) const {
  NodeState node_state(snapshot, FrontEnd::kDevicePlugin);
  std::map<std::string, Capacity> free;
  for (const DeviceState& state : node_state.devices()) {
    const Device& device = state.device();
    if (state.front_end == FrontEnd::kDra) continue;
    // It is no part of the node's capacity, and its resource may be another plugin's.
    if (IsDisabled(device) && state.whole_owner == nullptr) continue;
    if (device.form != Form::kSliced) ListWholeDevice(state, lists[device.resource]);
    if (device.form == Form::kWhole || !device.unsliceable.empty()) continue;
    const Capacity remaining = state.Remaining();
    free[device.resource].memory_gib += remaining.memory_gib;
    free[device.resource].core_percent += remaining.core_percent;
  }
  unplaceable_.Limit(snapshot, free);
  for (const auto& [resource, capacity] : free) {
    lists[absl::StrCat(resource, kMemorySuffix)].AddTokens("gib-", capacity.memory_gib);
    lists[absl::StrCat(resource, kCoreSuffix)].AddTokens("pct-", capacity.core_percent);
  }
}

absl::StatusOr<AllocationRequest> StockMode::ReadRequest(const Snapshot& snapshot,
                                                         const PodRecord& record) const {
  AllocationRequest request = {record.pod};
  ASSIGN_OR_RETURN(request.containers, ReadContainers(snapshot, record.assignments));
  for (const ContainerRequest& container : request.containers)
    RETURN_IF_ERROR(CheckForm(container));
  ShareSlices(request.containers, record.lasting_containers);
  return request;
}

}  // namespace accelslice
