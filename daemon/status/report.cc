#include "daemon/status/report.h"

#include <algorithm>

#include "daemon/inventory/configured_devices.h"
#include "daemon/kubelet/claim_users.h"
#include "daemon/ledger/container_access.h"
#include "daemon/ledger/node_state.h"
#include "daemon/status/wording.h"
#include "hal/notice.h"

namespace accelslice {
namespace {

int32_t Mib(Mebibytes memory) { return static_cast<int32_t>(memory.count()); }

void SetCordon(const Snapshot& snapshot, const Device& device, api::Device& out) {
  const std::optional<std::string> reason = snapshot.CordonOf(device);
  out.set_cordoned(reason.has_value());
  out.set_cordon_reason(reason.value_or(""));
  if (snapshot.NodeCordonOf(device)) out.add_cordoned_by(kByAnnotation);
  if (snapshot.RecordedCordonOf(device)) out.add_cordoned_by(kByCommand);
}

std::string UnlistedHolder(const Snapshot& snapshot, const Device& device) {
  const auto withheld = snapshot.reservations.withheld.find(device.resource);
  if (withheld != snapshot.reservations.withheld.end()) return withheld->second;
  for (const auto& [uid, grant] : snapshot.records->grants) {
    for (const auto& [id, address] : grant->addresses) {
      if (address == device.pci_address && !snapshot.Find(id).ok())
        return absl::StrCat(grant->request.owner.Describe(), " holds it as ", id.str());
    }
  }
  return "";
}

// What is also known of a device that is absent.
void FillIdentity(const Snapshot& snapshot, const Device& device, api::Device& out) {
  out.set_id(device.id.str());
  out.set_backend(device.backend);
  out.set_model(device.model);
  out.set_resource(device.resource);
  out.set_pci_address(device.pci_address.ToString());
  out.set_numa_node(device.numa_node.value_or(-1));
  out.set_memory_mib(Mib(device.memory));
  out.set_nominal_memory_gib(device.nominal_gib);
  out.set_cores(device.cores);
  out.set_health(std::string(Name(device.health.state)));
  out.set_health_reason(device.health.reason);
  out.set_missing(snapshot.IsMissing(device.id));
  SetCordon(snapshot, device, out);
}

void Fill(const Snapshot& snapshot, const DeviceState& state, api::Device& out) {
  const Device& device = state.device();
  FillIdentity(snapshot, device, out);
  out.mutable_device_nodes()->Assign(device.device_nodes.begin(), device.device_nodes.end());
  out.set_form(std::string(Name(device.form)));
  out.set_api(std::string(Name(state.front_end)));
  if (state.moving_to) out.set_moving_to(std::string(Name(*state.moving_to)));
  out.set_disabled_by(DisabledBy(device));
  out.set_unsliceable_reason(device.unsliceable);
  out.set_driver_version(device.driver_version);

  const auto inherited = snapshot.reservations.inherited.find(device.id);
  if (inherited != snapshot.reservations.inherited.end()) out.set_inherited_by(inherited->second);

  out.set_unlisted_holder(UnlistedHolder(snapshot, device));
  out.set_barred_reason(state.barred);

  const Capacity free = state.Remaining();
  out.set_free_memory_gib(free.memory_gib);
  out.set_free_core_percent(free.core_percent);
  for (const std::string& name : state.usage->ForeignPartitions()) out.add_foreign_slices(name);

  const Readings& readings = device.readings;
  if (readings.memory_used) out.set_memory_used_mib(Mib(*readings.memory_used));
  if (readings.utilization_percent) out.set_utilization_percent(*readings.utilization_percent);
  if (readings.temperature_celsius) out.set_temperature_celsius(*readings.temperature_celsius);
  if (readings.power_watts) out.set_power_watts(*readings.power_watts);
}

void AddAbsentDevices(const Snapshot& snapshot, api::Status& status) {
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& device : scanned->absent) {
      if (!IsDisabled(device)) FillIdentity(snapshot, device, *status.add_devices());
    }
  }
}

api::Device& DeviceFor(const DeviceId& id, const ContainerRequest& container, FrontEnd front_end,
                       api::Status& status) {
  for (api::Device& device : *status.mutable_devices()) {
    if (device.id() == id.str()) return device;
  }
  api::Device& missing = *status.add_devices();
  missing.set_id(id.str());
  missing.set_resource(container.resource);
  missing.set_api(std::string(Name(front_end)));
  missing.set_numa_node(-1);
  missing.set_health(std::string(Name(Health::State::kUnknown)));
  missing.set_health_reason("a pod holds this device, but no backend has found it");
  return missing;
}

api::Grant& AddGrant(const ObjectReference& pod, const std::string& container,
                     api::Device& device) {
  api::Grant& out = *device.add_grants();
  out.set_namespace_(pod.name_space);
  out.set_pod(pod.name);
  out.set_pod_uid(pod.uid);
  out.set_container(container);
  return out;
}

api::Grant& AddPodGrant(const AllocationRequest& request, const ContainerRequest& container,
                        api::Device& device) {
  api::Grant& out = AddGrant(request.owner, container.name, device);
  const auto owner = std::find_if(
      request.containers.rbegin(), request.containers.rend(), [&](const ContainerRequest& other) {
        return container.slice ? other.slice == container.slice
                               : std::ranges::count(other.whole, DeviceId(device.id())) > 0;
      });
  if (&*owner != &container) out.set_borrowed_from(owner->name);
  return out;
}

// Adds a grant for each container that has `part`, with only the names in it.
std::vector<api::Grant*> AddHolders(const AllocationRequest& request, const ContainerRequest& part,
                                    const PodsByUid& pods, api::Device& device) {
  if (request.front_end != FrontEnd::kDra) return {&AddPodGrant(request, part, device)};
  const ObjectReference& claim = request.owner;
  std::vector<ClaimUser> users = UsersOf(pods, claim, part.name);
  if (users.empty()) users.push_back({.pod = {.name_space = claim.name_space}});
  const ClaimUser& first = users.front();
  std::vector<api::Grant*> grants;
  for (const ClaimUser& user : users) {
    api::Grant& out = *grants.emplace_back(&AddGrant(user.pod, user.container, device));
    out.set_claim(claim.name);
    out.set_claim_uid(claim.uid);
    out.set_request(part.name);
    if (&user == &first) continue;
    out.set_borrowed_from(user.pod == first.pod ? first.container
                                                : first.pod.name + "/" + first.container);
  }
  return grants;
}

void SetShare(const Slice& share, api::Grant& out) {
  out.set_memory_mib(Mib(share.memory));
  out.set_core_percent(share.core_percent);
  out.set_memory_enforcement(std::string(Name(share.memory_enforcement)));
  out.set_core_enforcement(std::string(Name(share.core_enforcement)));
}

void SetUse(const LimiterUse& use, api::Grant& out) {
  out.set_memory_enforcement(std::string(Name(Enforcement::kLibrary)));
  out.set_memory_used_mib(Mib(use.used));
  out.set_memory_peak_mib(Mib(use.peak));
  out.set_refused_allocations(use.refused);
}

void SetMeasured(const SliceUsage& usage, api::Grant& out) {
  const auto& [memory, utilization] = usage.measured;
  if (utilization) out.set_utilization_percent(*utilization);
  if (!memory) return;
  out.set_measured_memory_mib(Mib(*memory));
  out.set_over_memory(!usage.overrun.empty());
}

void SetMeasured(const api::Device& whole, api::Grant& out) {
  if (whole.has_utilization_percent()) out.set_utilization_percent(whole.utilization_percent());
  if (!whole.has_memory_used_mib()) return;
  out.set_memory_used_mib(whole.memory_used_mib());
  out.set_measured_memory_mib(whole.memory_used_mib());
  out.set_over_memory(false);
}

void AddWholeDevices(const AllocationRequest& request, const ContainerRequest& part,
                     const PodsByUid& pods, api::Status& status) {
  for (const DeviceId& id : part.whole) {
    api::Device& device = DeviceFor(id, part, request.front_end, status);
    for (api::Grant* out : AddHolders(request, part, pods, device)) {
      out->set_whole(true);
      SetMeasured(device, *out);
      SetShare(
          {id, Mebibytes(device.memory_mib()), 100, Enforcement::kHardware, Enforcement::kHardware},
          *out);
    }
  }
}

void AddSlice(const Grant& grant, const ContainerRequest& part, size_t index,
              const SpecDirectory* specs, const SliceUsages& usages, const PodsByUid& pods,
              api::Status& status) {
  const AllocationRequest& request = grant.request;
  const Slice& slice = grant.slices[index];
  const auto usage = usages.find({request.owner.uid, index});
  std::optional<LimiterUse> use;
  if (specs != nullptr && NeedsLimiter(slice) && !part.cdi_names.empty())
    use = specs->ReadUse(CountersOf(grant, part), slice.memory);
  api::Device& device = DeviceFor(slice.device, part, request.front_end, status);
  for (api::Grant* out : AddHolders(request, part, pods, device)) {
    out->set_requested_memory_gib(part.request.memory.NearestGib());
    out->set_requested_core_percent(part.request.core_percent.value_or(0));
    SetShare(slice, *out);
    if (use) SetUse(*use, *out);
    if (usage == usages.end() || !out->borrowed_from().empty()) continue;
    SetMeasured(usage->second, *out);
    if (out->over_memory()) status.add_problems(usage->second.overrun);
  }
}

}  // namespace

api::Status Report(const Snapshot& snapshot, const SpecDirectory* specs, const SliceUsages& usages,
                   const PodsByUid& pods) {
  api::Status status;
  NodeState node_state(snapshot);
  for (const DeviceState& state : node_state.devices())
    Fill(snapshot, state, *status.add_devices());
  AddAbsentDevices(snapshot, status);
  const int known = status.devices_size();
  for (const auto& [uid, grant] : snapshot.records->grants) {
    for (const ContainerRequest& part : grant->request.containers) {
      AddWholeDevices(grant->request, part, pods, status);
      if (part.slice) AddSlice(*grant, part, *part.slice, specs, usages, pods, status);
    }
  }
  for (const auto& [uid, grant] : *snapshot.reserved_grants) {
    for (api::Device& device : *status.mutable_devices()) {
      if (grant->addresses.contains(DeviceId(device.id())))
        device.add_reserved_for(grant->request.owner.Describe());
    }
  }
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Problem& problem : scanned->problems) status.add_problems(problem.text);
    if (!scanned->notice.empty()) status.add_notices(scanned->notice);
    for (const Device& device : scanned->devices) {
      if (!device.attributes.Has(kNoticeAttribute)) continue;
      const std::string notice = backend + ": " + device.attributes.Text(kNoticeAttribute);
      if (std::ranges::count(status.notices(), notice) == 0) status.add_notices(notice);
    }
  }
  // These are known only from their grants.
  for (int i = known; i < status.devices_size(); ++i)
    SetCordon(snapshot, {DeviceId(status.devices(i).id())}, *status.mutable_devices(i));
  for (api::Device& device : *status.mutable_devices()) {
    const auto held_back = snapshot.held_back.find(DeviceId(device.id()));
    if (held_back != snapshot.held_back.end()) device.set_held_back_reason(held_back->second);
  }
  for (const auto& [id, cause] : ResourceClashes(snapshot.backends)) {
    status.add_problems(absl::StrCat(id.str(), " is not offered: it ", cause));
  }
  for (const auto& [resource, cause] : snapshot.reservations.withheld) {
    status.add_problems(absl::StrCat(resource, " is withheld until a pod ends: ", cause));
  }
  return status;
}

}  // namespace accelslice
