#include "daemon/kubelet/checkpoint.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "daemon/cdi/specs.h"
#include "hal/files.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"
#include "proto/device_plugin.pb.h"

namespace accelslice {
namespace {

using nlohmann::json;

constexpr size_t kMaxBytes = size_t{32} << 20;

void ReadAllocateResponse(const json& base64, Assignment& assignment) {
  std::string bytes;
  v1beta1::ContainerAllocateResponse response;
  if (!base64.is_string() || !absl::Base64Unescape(base64.get_ref<const std::string&>(), &bytes) ||
      !response.ParseFromString(bytes)) {
    return;
  }
  for (const auto& device : response.devices()) assignment.nodes.insert(device.container_path());
  for (const auto& device : response.cdi_devices()) {
    absl::string_view name = device.name();
    if (absl::ConsumePrefix(&name, kCdiKind) && absl::ConsumePrefix(&name, "=") && !name.empty() &&
        std::ranges::all_of(name, absl::ascii_isxdigit)) {
      assignment.allocation_id = std::string(name);
      assignment.has_cdi_name = true;
      return;
    }
  }
  const auto annotation = response.annotations().find(AllocationIdAnnotation(assignment.resource));
  if (annotation != response.annotations().end()) assignment.allocation_id = annotation->second;
}

// Throws json::exception. Go writes an empty list or map as null.
Assignment ReadEntry(const json& entry) {
  Assignment assignment = {entry.at("ContainerName"), entry.at("ResourceName")};
  if (const json& by_numa_node = entry.at("DeviceIDs"); !by_numa_node.is_null()) {
    for (const auto& [numa_node, ids] : by_numa_node.get_ref<const json::object_t&>()) {
      if (!ids.is_null())
        std::ranges::move(ids.get<std::vector<std::string>>(), std::back_inserter(assignment.ids));
    }
  }
  std::ranges::sort(assignment.ids);
  if (entry.contains("AllocResp")) ReadAllocateResponse(entry.at("AllocResp"), assignment);
  return assignment;
}

}  // namespace

std::string AllocationIdAnnotation(absl::string_view resource) {
  return "receipt.accelslice.io/" + absl::StrReplaceAll(resource, {{"/", "_"}});
}

absl::StatusOr<Checkpoint> ParseCheckpoint(const std::string& text) {
  Checkpoint checkpoint;
  try {
    const json document = json::parse(text);
    const json& entries = document.at("Data").at("PodDeviceEntries");
    if (entries.is_null()) return checkpoint;
    for (const json& entry : entries.get_ref<const json::array_t&>()) {
      checkpoint[entry.at("PodUID")].push_back(ReadEntry(entry));
    }
  } catch (const json::exception& error) {
    // The text that the parser quotes may be long, and need not be UTF-8.
    const std::string cause = error.what();
    return absl::DataLossError("cut off or garbled: " + absl::CHexEscape(cause.substr(0, 160)));
  }
  for (auto& [uid, assignments] : checkpoint) {
    std::ranges::sort(assignments, {}, [](const Assignment& assignment) {
      return std::tie(assignment.container, assignment.resource);
    });
  }
  return checkpoint;
}

CheckpointFile::CheckpointFile(const std::string& device_plugin_directory)
    : path_(device_plugin_directory + "/kubelet_internal_checkpoint") {}

absl::StatusOr<std::shared_ptr<const Checkpoint>> CheckpointFile::Read() {
  const MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(std::string text, ReadFile(path_, kMaxBytes));
  if (parsed_ == nullptr || text != text_) {
    ASSIGN_OR_RETURN(Checkpoint checkpoint, Annotate(ParseCheckpoint(text), path_));
    parsed_ = std::make_shared<Checkpoint>(std::move(checkpoint));
    text_ = std::move(text);
  }
  return parsed_;
}

}  // namespace accelslice
