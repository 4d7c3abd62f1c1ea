#include "daemon/kube/object_json.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "daemon/kube/quantity.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;
using Kind = PodObject::Container::Kind;

// The API server rewrites 16000 as "16k". The cap leaves room for sums.
std::optional<int64_t> WholeQuantity(absl::string_view text) {
  const std::optional<Quantity> quantity = ParseQuantity(text);
  if (!quantity || !quantity->whole) return std::nullopt;
  return std::min(quantity->value, int64_t{1} << 53);
}

std::string Text(const json& value) { return value.is_null() ? "" : value.get<std::string>(); }

Annotations AnnotationsOf(json& object) {
  return object["metadata"].value("annotations", Annotations());
}

// The ResourceClaim behind one of the pod's own names for them. Empty while its template has yet
// to give one.
std::string ClaimBehind(json& pod, const json& name) {
  for (json* entries : {&pod["status"]["resourceClaimStatuses"], &pod["spec"]["resourceClaims"]}) {
    for (json& entry : *entries) {
      if (entry["name"] == name) return Text(entry["resourceClaimName"]);
    }
  }
  return "";
}

std::vector<PodObject::ClaimUse> ReadClaimUses(json& pod, json& container) {
  std::vector<PodObject::ClaimUse> uses;
  for (json& use : container["resources"]["claims"]) {
    std::string claim = ClaimBehind(pod, use["name"]);
    if (!claim.empty()) uses.push_back({std::move(claim), Text(use["request"])});
  }
  // The scheduler makes this claim for the extended resources that a DeviceClass stands for.
  json& extended = pod["status"]["extendedResourceClaimStatus"];
  for (json& mapping : extended["requestMappings"]) {
    if (mapping["containerName"] == container["name"])
      uses.push_back({Text(extended["resourceClaimName"]), Text(mapping["requestName"])});
  }
  return uses;
}

PodObject::Container ReadContainer(json& pod, json& object, Kind kind) {
  PodObject::Container container = {
      .name = Text(object["name"]), .kind = kind, .claims = ReadClaimUses(pod, object)};
  for (const char* section : {"limits", "requests"}) {
    for (const auto& [resource, quantity] : object["resources"][section].items()) {
      if (const auto count = WholeQuantity(Text(quantity)))
        container.limits.emplace(resource, *count);
    }
  }
  return container;
}

}  // namespace

PodObject ReadPod(json& object) {
  json& metadata = object["metadata"];
  const std::string phase = Text(object["status"]["phase"]);
  PodObject pod = {
      .pod = {metadata.at("uid"), metadata.at("namespace"), metadata.at("name")},
      .resource_version = Text(metadata["resourceVersion"]),
      .node = Text(object["spec"]["nodeName"]),
      .annotations = AnnotationsOf(object),
      .pending = phase == "Pending",
      .finished = phase == "Succeeded" || phase == "Failed",
      .deleting = !metadata["deletionTimestamp"].is_null(),
      .runs_to_completion = object["spec"].value("restartPolicy", "Always") != "Always",
      .static_uid = Text(metadata["annotations"]["kubernetes.io/config.mirror"]),
      .priority = object["spec"].value("priority", 0),
      .may_preempt = object["spec"]["preemptionPolicy"] != "Never"};
  absl::ParseTime(absl::RFC3339_full, Text(metadata["creationTimestamp"]), &pod.created, nullptr);
  for (json& owner : metadata["ownerReferences"]) {
    if (owner["controller"] != true) continue;
    pod.has_controller = owner["kind"] != "Node";
    if (owner["apiVersion"] == "batch/v1" && owner["kind"] == "Job") pod.job = Text(owner["name"]);
  }
  for (json& init : object["spec"]["initContainers"]) {
    pod.containers.push_back(ReadContainer(
        object, init, init["restartPolicy"] == "Always" ? Kind::kSidecar : Kind::kInit));
  }
  for (json& app : object["spec"]["containers"])
    pod.containers.push_back(ReadContainer(object, app, Kind::kApp));
  return pod;
}

NodeObject ReadNode(json& object) {
  json& metadata = object["metadata"];
  NodeObject node = {.resource_version = Text(metadata["resourceVersion"]),
                     .annotations = AnnotationsOf(object),
                     .uid = Text(metadata["uid"]),
                     .labels = metadata.value("labels", Annotations())};
  for (const auto& [resource, quantity] : object["status"]["allocatable"].items()) {
    const std::optional<int64_t> amount = WholeQuantity(Text(quantity));
    if (amount && absl::StrContains(resource, '/') && std::in_range<int>(*amount))
      node.allocatable[resource] = static_cast<int>(*amount);
  }
  for (json& condition : object["status"]["conditions"]) {
    if (condition["type"] == "Ready") node.heartbeat = Text(condition["lastHeartbeatTime"]);
    node.conditions[Text(condition["type"])] = {
        condition["status"] == "True", Text(condition["reason"]), Text(condition["message"])};
  }
  return node;
}

bool IgnoresDisruptions(json& job) {
  for (json& rule : job["spec"]["podFailurePolicy"]["rules"]) {
    // The first rule that matches decides, and one on exit codes can match an evicted pod.
    if (rule["action"] != "Ignore") return false;
    for (json& condition : rule["onPodConditions"]) {
      if (condition["type"] == "DisruptionTarget" && condition.value("status", "True") == "True")
        return true;
    }
  }
  return false;
}

}  // namespace accelslice
