#include "daemon/deviceplugin/wanted_lists.h"

#include <algorithm>

#include "daemon/ledger/node_state.h"

namespace accelslice {
namespace {

using IdsByResource = std::map<std::string, std::set<std::string>>;

void ListHeldIds(const Grant& grant, DeviceLists& lists) {
  for (const ContainerRequest& container : grant.request.containers) {
    for (const auto& [resource, ids] : container.ids) {
      DeviceList& list = lists[resource];
      // Under Volcano and HAMi, tokens with a CDI name stand for whole devices too.
      list.names_devices =
          container.cdi_names.empty() ||
          (!container.whole.empty() && std::ranges::count(ids, container.whole.front().str()) > 0);
      for (const std::string& id : ids) list.entries.push_back({id});
    }
  }
}

// The ids of our own pods that have no room, and that can or can never start.
IdsByResource UnplacedIds(const Snapshot& snapshot, const AdmittedPods& admitted,
                          bool never_starting) {
  IdsByResource ids;
  for (const auto& [uid, assignments] : *admitted.checkpoint) {
    if (snapshot.RoomOf(uid) != nullptr || admitted.leaving.contains(uid) ||
        admitted.never_starting.contains(uid) != never_starting) {
      continue;
    }
    for (const Assignment& assignment : assignments) {
      if (!assignment.allocation_id.empty())
        ids[assignment.resource].insert(assignment.ids.begin(), assignment.ids.end());
    }
  }
  return ids;
}

bool Lists(const DeviceLists& lists, const std::string& resource, const std::string& id) {
  const auto list = lists.find(resource);
  return list != lists.end() &&
         std::ranges::count(list->second.entries, id, &DeviceList::Entry::id) > 0;
}

// The kubelet counts each resource apart. So a device that it has given out must stay under that
// name, and appear under no new one, even if its pod has no room yet.
void KeepAllocatedNames(const Snapshot& snapshot, const IdsByResource& unplaced,
                        const DeviceLists& held, DeviceLists& lists) {
  for (const auto& [id, uid] : snapshot.reservations.allocated) {
    for (const auto& [resource, ids] : unplaced) {
      if (!ids.contains(id.str())) continue;
      lists.try_emplace(resource, DeviceList{.names_devices = true});
      for (auto& [other, list] : lists) {
        if (other == resource || Lists(held, other, id.str())) continue;
        std::erase_if(list.entries,
                      [&id = id](const DeviceList::Entry& entry) { return entry.id == id.str(); });
      }
    }
  }
}

void ListAwaitedDevices(const Snapshot& snapshot, const std::set<std::string>& ids,
                        DeviceList& list) {
  NodeState node_state(snapshot, FrontEnd::kDevicePlugin);
  for (const std::string& id : ids) {
    const DeviceState* state = node_state.Find(DeviceId(id));
    if (state != nullptr && state->InService().ok())
      list.entries.push_back({id, true, state->device().numa_node});
  }
}

}  // namespace

DeviceLists MakeDeviceLists(const Snapshot& snapshot, const SchedulerMode& mode,
                            const AdmittedPods& admitted) {
  DeviceLists held;
  for (const Grant* grant : snapshot.Holdings()) {
    if (grant->request.front_end == FrontEnd::kDevicePlugin) ListHeldIds(*grant, held);
  }
  for (const auto& [resource, ids] : UnplacedIds(snapshot, admitted, /*never_starting=*/true)) {
    for (const std::string& id : ids) held[resource].entries.push_back({id});
  }
  for (auto& [resource, list] : held) list.Normalize();

  DeviceLists lists = held;
  mode.AddDeviceLists(snapshot, lists);
  const IdsByResource unplaced = UnplacedIds(snapshot, admitted, /*never_starting=*/false);
  KeepAllocatedNames(snapshot, unplaced, held, lists);
  for (const auto& [resource, ids] : unplaced) {
    const auto list = lists.find(resource);
    if (list == lists.end()) continue;
    if (list->second.names_devices) {
      ListAwaitedDevices(snapshot, ids, list->second);
    } else {
      list->second.SwapIn(ids, held[resource]);
    }
  }
  for (auto& [resource, list] : lists) list.Normalize();
  return lists;
}

DeviceLists MakeListsOfIdleNode(const Snapshot& snapshot, const SchedulerMode& mode) {
  Snapshot idle = snapshot.WithoutPods([](const Grant&) { return true; });
  idle.reservations.allocated.clear();
  DeviceLists lists;
  mode.AddDeviceLists(idle, lists);
  return lists;
}

}  // namespace accelslice
