#include "tests/sim/kubelet/checkpoint.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"

namespace accelslice::sim {

std::string FormatCheckpoint(const std::map<std::string, std::vector<Holding>>& holdings_by_uid) {
  nlohmann::json checkpoint;
  // Without entries this stays null, which is how Go writes an empty slice.
  nlohmann::json& entries = checkpoint["Data"]["PodDeviceEntries"];
  for (const auto& [uid, holdings] : holdings_by_uid) {
    for (const Holding& holding : holdings) {
      nlohmann::json& entry = entries.emplace_back();
      entry["PodUID"] = uid;
      entry["ContainerName"] = holding.container;
      entry["ResourceName"] = holding.resource;
      entry["AllocResp"] = absl::Base64Escape(holding.reply.SerializeAsString());
      for (const auto& [id, numa_node] : holding.numa_node_by_id) {
        entry["DeviceIDs"][std::to_string(numa_node)].push_back(id);
      }
    }
  }
  return checkpoint.dump();
}

v1::PodList::Pod DescribePod(const Pod& pod, const std::vector<Holding>& holdings) {
  v1::PodList::Pod described;
  described.set_name(pod.name);
  described.set_pod_namespace(pod.pod_namespace);
  for (const Container& container : pod.containers) {
    if (container.kind == Container::Kind::kInit) continue;
    v1::PodList::Container& listed = *described.add_containers();
    listed.set_name(container.name);
    for (const Holding& holding : holdings) {
      if (holding.container != container.name) continue;
      for (const auto& [id, numa_node] : holding.numa_node_by_id) {
        v1::PodList::Holding& entry = *listed.add_holdings();
        entry.set_resource_name(holding.resource);
        entry.add_ids(id);
      }
    }
  }
  return described;
}

}  // namespace accelslice::sim
