#include "tests/sim/kubelet/checkpoint.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace accelslice::sim {

namespace {

std::string FormatEntry(const std::string& uid, const Holding& holding) {
  nlohmann::json entry = {{"PodUID", uid},
                          {"ContainerName", holding.container},
                          {"ResourceName", holding.resource},
                          {"AllocResp", absl::Base64Escape(holding.reply.SerializeAsString())}};
  for (const auto& [id, numa_node] : holding.numa_node_by_id) {
    entry["DeviceIDs"][std::to_string(numa_node)].push_back(id);
  }
  return entry.dump();
}

}  // namespace

std::string FormatCheckpoint(std::map<std::string, std::vector<Holding>>& holdings_by_uid) {
  std::string entries;
  for (auto& [uid, holdings] : holdings_by_uid) {
    for (Holding& holding : holdings) {
      if (holding.entry.empty()) holding.entry = FormatEntry(uid, holding);
      absl::StrAppend(&entries, entries.empty() ? "[" : ",", holding.entry);
    }
  }
  // Go writes an empty slice as null.
  return absl::StrCat(R"({"Data":{"PodDeviceEntries":)", entries, entries.empty() ? "null" : "]",
                      "}}");
}

v1::PodResources DescribePod(const Pod& pod, const std::vector<Holding>& holdings) {
  v1::PodResources described;
  described.set_name(pod.name);
  described.set_namespace_(pod.pod_namespace);
  for (const Container& container : pod.containers) {
    if (container.kind == Container::Kind::kInit) continue;
    v1::ContainerResources& listed = *described.add_containers();
    listed.set_name(container.name);
    for (const Holding& holding : holdings) {
      if (holding.container != container.name) continue;
      for (const auto& [id, numa_node] : holding.numa_node_by_id) {
        v1::ContainerDevices& entry = *listed.add_devices();
        entry.set_resource_name(holding.resource);
        entry.add_device_ids(id);
      }
    }
  }
  return described;
}

}  // namespace accelslice::sim
