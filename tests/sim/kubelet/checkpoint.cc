#include "tests/sim/kubelet/checkpoint.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace accelslice::sim {

namespace {

std::string FormatEntry(const std::string& uid, const PodDevicesEntry& entry) {
  nlohmann::json object = {{"PodUID", uid},
                           {"ContainerName", entry.container},
                           {"ResourceName", entry.resource},
                           {"AllocResp", absl::Base64Escape(entry.reply.SerializeAsString())}};
  for (const auto& [id, numa_node] : entry.numa_node_by_id) {
    object["DeviceIDs"][std::to_string(numa_node)].push_back(id);
  }
  return object.dump();
}

}  // namespace

std::string FormatCheckpoint(std::map<std::string, std::vector<PodDevicesEntry>>& entries_by_uid) {
  std::string list;
  for (auto& [uid, entries] : entries_by_uid) {
    for (PodDevicesEntry& entry : entries) {
      if (entry.text.empty()) entry.text = FormatEntry(uid, entry);
      absl::StrAppend(&list, list.empty() ? "[" : ",", entry.text);
    }
  }
  // Go writes an empty slice as null.
  return absl::StrCat(R"({"Data":{"PodDeviceEntries":)", list, list.empty() ? "null" : "]", "}}");
}

absl::StatusOr<std::map<std::string, std::vector<PodDevicesEntry>>> ParseCheckpoint(
    const std::string& text) {
  std::map<std::string, std::vector<PodDevicesEntry>> entries_by_uid;
  try {
    const nlohmann::json checkpoint = nlohmann::json::parse(text);
    for (const nlohmann::json& object : checkpoint.at("Data").at("PodDeviceEntries")) {
      PodDevicesEntry entry = {.container = object.at("ContainerName"),
                               .resource = object.at("ResourceName")};
      for (const auto& [numa_node, ids] : object.at("DeviceIDs").items()) {
        for (const nlohmann::json& id : ids) entry.numa_node_by_id[id] = std::stoi(numa_node);
      }
      std::string reply;
      if (!absl::Base64Unescape(object.at("AllocResp").get<std::string>(), &reply) ||
          !entry.reply.ParseFromString(reply)) {
        return absl::DataLossError("the checkpoint has a garbled reply for " + entry.resource);
      }
      entries_by_uid[object.at("PodUID")].push_back(std::move(entry));
    }
  } catch (const nlohmann::json::exception& error) {
    return absl::DataLossError(absl::StrCat("cannot parse the checkpoint: ", error.what()));
  }
  return entries_by_uid;
}

v1::PodResources DescribePod(const Pod& pod, const std::vector<PodDevicesEntry>& entries) {
  v1::PodResources described;
  described.set_name(pod.name);
  described.set_namespace_(pod.pod_namespace);
  for (const Container& container : pod.containers) {
    if (container.kind == Container::Kind::kInit) continue;
    v1::ContainerResources& listed = *described.add_containers();
    listed.set_name(container.name);
    for (const PodDevicesEntry& entry : entries) {
      if (entry.container != container.name) continue;
      for (const auto& [id, numa_node] : entry.numa_node_by_id) {
        v1::ContainerDevices& devices = *listed.add_devices();
        devices.set_resource_name(entry.resource);
        devices.add_device_ids(id);
      }
    }
  }
  return described;
}

}  // namespace accelslice::sim
