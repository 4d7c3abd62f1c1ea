#include "daemon/kube/object_json.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;
using Kind = PodObject::Container::Kind;

// The API server rewrites 16000 as "16k".
std::optional<int64_t> WholeQuantity(absl::string_view text) {
  constexpr std::pair<const char*, double> kSuffixes[] = {
      {"k", 1e3},     {"M", 1e6},     {"G", 1e9},     {"T", 1e12}, {"Ki", 0x1p10},
      {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"", 1}};
  for (const auto& [suffix, factor] : kSuffixes) {
    double number = 0;
    if (!absl::ConsumeSuffix(&text, suffix)) continue;
    if (!absl::SimpleAtod(text, &number) || number < 0 || number != std::floor(number)) break;
    return static_cast<int64_t>(std::min(number * factor, 0x1p53));
  }
  return std::nullopt;
}

std::string Text(const json& value) { return value.is_null() ? "" : value.get<std::string>(); }

Annotations AnnotationsOf(json& object) {
  return object["metadata"].value("annotations", Annotations());
}

PodObject::Container ReadContainer(json& object, Kind kind) {
  PodObject::Container container = {Text(object["name"]), kind};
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
    pod.containers.push_back(
        ReadContainer(init, init["restartPolicy"] == "Always" ? Kind::kSidecar : Kind::kInit));
  }
  for (json& app : object["spec"]["containers"])
    pod.containers.push_back(ReadContainer(app, Kind::kApp));
  return pod;
}

NodeObject ReadNode(json& object) {
  json& metadata = object["metadata"];
  NodeObject node = {Text(metadata["resourceVersion"]), AnnotationsOf(object)};
  for (const auto& [resource, quantity] : object["status"]["allocatable"].items()) {
    const std::optional<int64_t> amount = WholeQuantity(Text(quantity));
    if (amount && absl::StrContains(resource, '/') && std::in_range<int>(*amount))
      node.allocatable[resource] = static_cast<int>(*amount);
  }
  for (json& condition : object["status"]["conditions"]) {
    if (condition["type"] == "Ready") node.heartbeat = Text(condition["lastHeartbeatTime"]);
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
