#include "daemon/kubelet/checkpoint.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "daemon/cdi/spec_directory.h"
#include "hal/files.h"
#include "hal/status.h"
#include "proto/device_plugin.pb.h"
#include "rapidjson/document.h"
#include "rapidjson/error/en.h"

namespace accelslice {
namespace {

using rapidjson::Value;

constexpr size_t kMaxBytes = size_t{32} << 20;

// Kept from one entry to the next, with the memory that it has allocated.
struct Scratch {
  std::string bytes;
  v1beta1::RecordedAllocation reply;
};

void ReadReply(const Value& base64, Scratch& scratch, Assignment& assignment) {
  auto& [bytes, reply] = scratch;
  if (!base64.IsString() ||
      !absl::Base64Unescape({base64.GetString(), base64.GetStringLength()}, &bytes) ||
      !reply.ParseFromString(bytes)) {
    return;
  }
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

// Go writes an empty list or map as null, so the functions below take that for one.

// Null unless `object` is an object with such a member.
const Value* Member(const Value* object, const char* name) {
  if (object == nullptr || !object->IsObject()) return nullptr;
  const auto member = object->FindMember(name);
  return member == object->MemberEnd() ? nullptr : &member->value;
}

bool ReadText(const Value* value, std::string& text) {
  if (value == nullptr || !value->IsString()) return false;
  text.assign(value->GetString(), value->GetStringLength());
  return true;
}

bool ReadIds(const Value* by_numa_node, std::vector<std::string>& ids) {
  if (by_numa_node == nullptr) return false;
  if (!by_numa_node->IsObject()) return by_numa_node->IsNull();
  for (const auto& node : by_numa_node->GetObject()) {
    if (node.value.IsNull()) continue;
    if (!node.value.IsArray()) return false;
    for (const Value& id : node.value.GetArray()) {
      if (!ReadText(&id, ids.emplace_back())) return false;
    }
  }
  std::ranges::sort(ids);
  return true;
}

absl::Status Garbled(absl::string_view cause) {
  return absl::DataLossError(absl::StrCat("cut off or garbled: ", cause));
}

absl::StatusOr<Checkpoint> ReadEntries(const Value* entries) {
  Checkpoint checkpoint;
  if (entries != nullptr && entries->IsNull()) return checkpoint;
  if (entries == nullptr || !entries->IsArray()) return Garbled("it has no PodDeviceEntries");
  std::string uid;
  Scratch scratch;
  for (const Value& entry : entries->GetArray()) {
    Assignment assignment;
    if (!ReadText(Member(&entry, "PodUID"), uid) ||
        !ReadText(Member(&entry, "ContainerName"), assignment.container) ||
        !ReadText(Member(&entry, "ResourceName"), assignment.resource) ||
        !ReadIds(Member(&entry, "DeviceIDs"), assignment.ids)) {
      return Garbled("an entry lacks its pod, container, resource or ids");
    }
    if (const Value* text = Member(&entry, "AllocResp")) ReadReply(*text, scratch, assignment);
    checkpoint[uid].push_back(std::move(assignment));
  }
  for (auto& [pod, assignments] : checkpoint) {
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

// Every new pod waits for this, and RapidJSON is faster than nlohmann's parser.
absl::StatusOr<Checkpoint> ParseCheckpoint(std::string text) {
  // RapidJSON's own check doubles its time.
  if (!google::protobuf::internal::IsStructurallyValidUTF8(text)) return Garbled("it is not UTF-8");
  rapidjson::Document document;
  document.ParseInsitu<rapidjson::kParseIterativeFlag>(text.data());
  if (document.HasParseError()) {
    return Garbled(absl::StrCat("at byte ", document.GetErrorOffset(), ": ",
                                rapidjson::GetParseError_En(document.GetParseError())));
  }
  return ReadEntries(Member(Member(&document, "Data"), "PodDeviceEntries"));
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
