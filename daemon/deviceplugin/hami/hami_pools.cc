#include "daemon/deviceplugin/hami/hami_pools.h"

#include <algorithm>

#include "daemon/deviceplugin/hami/annotations.h"
#include "daemon/inventory/configured_devices.h"
#include "daemon/ledger/node_state.h"

namespace accelslice {
namespace {

// The scheduler knows nothing of an administrator's slices, so they come off what it may allocate.
Mebibytes AllocatableMemory(const DeviceState& state, const HamiDevice& hami) {
  Device device = state.device();
  const std::vector<std::string> foreign = state.usage->ForeignPartitions();
  if (foreign.empty()) return hami.memory;
  if (!device.unsliceable.empty()) return {};
  std::erase_if(device.partitions,
                [&](const auto& entry) { return std::ranges::count(foreign, entry.first) == 0; });
  const Capacity free = state.planner->Remaining({&device}, state.host);
  return std::min(Mebibytes::FromGib(free.memory_gib), hami.memory - Mebibytes(1));
}

Registered Register(const DeviceState& state, const HamiDevice& hami) {
  const Device& device = state.device();
  Registered registered = {.id = hami.id,
                           .index = hami.index,
                           .cores = hami.cores,
                           .type = hami.type,
                           .numa_node = device.numa_node.value_or(0),
                           .healthy = state.InService().ok(),
                           .network = hami.network};
  // Volcano ignores health, but does respect a device with no room.
  if (registered.healthy) {
    registered.count = hami.max_containers;
    registered.memory = AllocatableMemory(state, hami);
  }
  return registered;
}

bool IsGranted(const Snapshot& snapshot, const DeviceId& id) {
  return std::ranges::any_of(snapshot.Holdings(),
                             [&](const Grant* grant) { return grant->addresses.contains(id); });
}

}  // namespace

const HamiDevice* HamiPool::Find(const std::string& id) const {
  const auto found = std::ranges::find_if(devices, [&](const HamiDevice& entry) {
    return entry.id == id || entry.device->id.str() == id;
  });
  return found == devices.end() ? nullptr : &*found;
}

HamiPools HamiPoolsOf(const Snapshot& snapshot, Scheduler scheduler) {
  HamiPools pools;
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& device : scanned->devices) {
      std::optional<HamiDevice> hami = DescribeForHami(device, *scanned);
      if (!hami || (scheduler == Scheduler::kVolcano && !hami->kind.known_to_volcano)) continue;
      if (device.form == Form::kWhole || !device.unsliceable.empty()) hami->max_containers = 1;
      HamiPool& pool = pools[hami->kind.count_resource];
      pool.devices.push_back(*std::move(hami));
    }
  }
  // A kind that we neither offer nor have given out may be another plugin's.
  std::erase_if(pools, [&](const auto& entry) {
    return std::ranges::all_of(entry.second.devices, [&](const HamiDevice& hami) {
      return IsDisabled(*hami.device) && !IsGranted(snapshot, hami.device->id);
    });
  });
  return pools;
}

Annotations RegisterAnnotations(const Snapshot& snapshot, const HamiPools& pools) {
  Annotations annotations;
  // DRA's devices stay listed, with no room, so that no earlier report of them stays in force.
  NodeState node_state(snapshot, FrontEnd::kDevicePlugin);
  for (const auto& [resource, pool] : pools) {
    std::vector<Registered> devices;
    devices.reserve(pool.devices.size());
    for (const HamiDevice& hami : pool.devices) {
      devices.push_back(Register(*node_state.Find(hami.device->id), hami));
    }
    annotations[pool.kind().register_key] = pool.kind().registers_as_json
                                                ? EncodeRegisterJson(devices)
                                                : EncodeRegisterRecords(devices);
  }
  return annotations;
}

std::string DeviceConfig(const HamiPools& pools) {
  std::map<std::string, std::string> sections;
  for (const auto& [resource, pool] : pools)
    sections[pool.kind().config_heading] += pool.kind().config_entry;
  std::string yaml;
  for (const auto& [heading, entries] : sections) absl::StrAppend(&yaml, heading, entries);
  return yaml;
}

}  // namespace accelslice
