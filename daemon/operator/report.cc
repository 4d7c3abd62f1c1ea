#include "daemon/operator/report.h"

#include <algorithm>

#include "daemon/ledger/occupancy.h"

namespace accelslice {
namespace {

int32_t Mib(Mebibytes memory) { return static_cast<int32_t>(memory.count()); }

void Fill(const Occupied& occupied, api::Device& out) {
  const Device& device = occupied.device();
  out.set_id(device.id.str());
  out.set_backend(device.backend);
  out.set_model(device.model);
  out.set_resource(device.resource);
  out.set_pci_address(device.pci_address.ToString());
  out.set_numa_node(device.numa_node.value_or(-1));
  out.set_memory_mib(Mib(device.memory));
  out.set_nominal_memory_gib(device.nominal_gib);
  out.set_cores(device.cores);
  out.mutable_device_nodes()->Assign(device.device_nodes.begin(), device.device_nodes.end());
  out.set_health(std::string(Name(device.health.state)));
  out.set_health_reason(device.health.reason);
  out.set_form(std::string(Name(device.form)));
  out.set_unsliceable_reason(device.unsliceable);
  out.set_driver_version(device.driver_version);

  const Capacity free = occupied.Remaining();
  out.set_free_memory_gib(free.memory_gib);
  out.set_free_core_percent(free.core_percent);
  for (const std::string& name : occupied.tenancy->ForeignCarvings()) out.add_foreign_slices(name);

  const Readings& readings = device.readings;
  if (readings.memory_used) out.set_memory_used_mib(Mib(*readings.memory_used));
  if (readings.utilization_percent) out.set_utilization_percent(*readings.utilization_percent);
  if (readings.temperature_celsius) out.set_temperature_celsius(*readings.temperature_celsius);
  if (readings.power_watts) out.set_power_watts(*readings.power_watts);
}

api::Device& DeviceFor(const DeviceId& id, const Holder& holder, api::Status& status) {
  for (api::Device& device : *status.mutable_devices()) {
    if (device.id() == id.str()) return device;
  }
  api::Device& missing = *status.add_devices();
  missing.set_id(id.str());
  missing.set_resource(holder.resource);
  missing.set_numa_node(-1);
  missing.set_health(std::string(Name(Health::State::kUnknown)));
  missing.set_health_reason("a pod holds this device, but no backend has found it");
  return missing;
}

// Adds the part of a grant that whole devices and slices have in common.
api::Grant& AddGrant(const Claim& claim, const Holder& holder, const DeviceId& id,
                     api::Device& device) {
  api::Grant& out = *device.add_grants();
  out.set_namespace_(claim.pod.name_space);
  out.set_pod(claim.pod.name);
  out.set_pod_uid(claim.pod.uid);
  out.set_container(holder.container);
  const auto owner =
      std::find_if(claim.holders.rbegin(), claim.holders.rend(), [&](const Holder& other) {
        return holder.slice ? other.slice == holder.slice : std::ranges::count(other.whole, id) > 0;
      });
  if (&*owner != &holder) out.set_borrowed_from(owner->container);
  return out;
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

void AddGrants(const Grant& grant, const SpecDirectory* specs, api::Status& status) {
  for (const Holder& holder : grant.claim.holders) {
    for (const DeviceId& id : holder.whole) {
      api::Device& device = DeviceFor(id, holder, status);
      api::Grant& out = AddGrant(grant.claim, holder, id, device);
      out.set_whole(true);
      if (device.has_memory_used_mib()) out.set_memory_used_mib(device.memory_used_mib());
      SetShare(
          {id, Mebibytes(device.memory_mib()), 100, Enforcement::kHardware, Enforcement::kHardware},
          out);
    }
    if (!holder.slice) continue;
    const Slice& slice = grant.slices[*holder.slice];
    api::Grant& out =
        AddGrant(grant.claim, holder, slice.device, DeviceFor(slice.device, holder, status));
    out.set_requested_memory_gib(holder.request.memory.NearestGib());
    out.set_requested_core_percent(holder.request.core_percent.value_or(0));
    SetShare(slice, out);
    if (const auto use = specs != nullptr ? specs->UseOf(holder, slice) : std::nullopt)
      SetUse(*use, out);
  }
}

}  // namespace

api::Status Report(const Snapshot& snapshot, const SpecDirectory* specs) {
  api::Status status;
  Occupancy occupancy(snapshot);
  for (const Occupied& occupied : occupancy.devices()) Fill(occupied, *status.add_devices());
  for (const auto& [uid, grant] : snapshot.records->grants) AddGrants(*grant, specs, status);
  for (const auto& [backend, fleet] : snapshot.fleets) {
    for (const std::string& problem : fleet->problems) status.add_problems(problem);
  }
  for (api::Device& device : *status.mutable_devices()) {
    const auto cordon = snapshot.records->cordons.find(DeviceId(device.id()));
    device.set_cordoned(cordon != snapshot.records->cordons.end());
    if (device.cordoned()) device.set_cordon_reason(cordon->second);
  }
  for (const auto& [resource, cause] : snapshot.promises.withheld) {
    status.add_problems(absl::StrCat(resource, " is withheld until a pod ends: ", cause));
  }
  return status;
}

}  // namespace accelslice
