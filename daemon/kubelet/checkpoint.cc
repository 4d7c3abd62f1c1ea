#include "daemon/kubelet/checkpoint.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "daemon/cdi/spec_directory.h"
#include "hal/files.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"
#include "proto/device_plugin.pb.h"

namespace accelslice {
namespace {

using nlohmann::json;

constexpr size_t kMaxBytes = size_t{32} << 20;

void ReadReply(const std::string& reply_base64, Assignment& assignment) {
  std::string bytes;
  v1beta1::Allocation reply;
  if (!absl::Base64Unescape(reply_base64, &bytes) || !reply.ParseFromString(bytes)) return;
  for (const auto& node : reply.nodes()) assignment.nodes.insert(node.container_path());
  for (const auto& device : reply.cdi_devices()) {
    absl::string_view name = device.name();
    if (absl::ConsumePrefix(&name, kCdiKind) && absl::ConsumePrefix(&name, "=") && !name.empty() &&
        std::ranges::all_of(name, absl::ascii_isxdigit)) {
      assignment.receipt = std::string(name);
      assignment.receipt_is_cdi_name = true;
      return;
    }
  }
  const auto annotation = reply.annotations().find(ReceiptAnnotation(assignment.resource));
  if (annotation != reply.annotations().end()) assignment.receipt = annotation->second;
}

// Throws json::exception.
Checkpoint FromJson(const json& document) {
  Checkpoint checkpoint;
  for (const json& entry : document.at("Data").at("PodDeviceEntries")) {
    Assignment assignment = {entry.at("ContainerName"), entry.at("ResourceName")};
    for (const json& ids_of_numa_node : entry.at("DeviceIDs")) {
      for (const json& id : ids_of_numa_node) assignment.ids.push_back(id);
    }
    std::ranges::sort(assignment.ids);
    if (const json& reply = entry.at("AllocResp"); !reply.is_null()) ReadReply(reply, assignment);
    checkpoint[entry.at("PodUID")].push_back(std::move(assignment));
  }
  for (auto& [uid, assignments] : checkpoint) {
    std::ranges::sort(assignments, {}, [](const Assignment& assignment) {
      return std::tie(assignment.container, assignment.resource);
    });
  }
  return checkpoint;
}

}  // namespace

std::string ReceiptAnnotation(absl::string_view resource) {
  return "receipt.accelslice.io/" + absl::StrReplaceAll(resource, {{"/", "_"}});
}

absl::StatusOr<Checkpoint> ParseCheckpoint(const std::string& text) {
  try {
    return FromJson(json::parse(text));
  } catch (const json::exception& error) {
    return absl::DataLossError(
        absl::StrCat("cut off or garbled: ", absl::string_view(error.what()).substr(0, 200)));
  }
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
