#include "daemon/kube/api_client.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "daemon/kube/transport.h"
#include "hal/host_root.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;
using Kind = PodObject::Container::Kind;

// Names go into paths, and some come from annotations.
absl::Status CheckName(const std::string& name) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.'; };
  if (!name.empty() && absl::ascii_isalnum(name.front()) && std::ranges::all_of(name, plain)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(Excerpt(name) + " is not a Kubernetes name");
}

absl::StatusOr<std::string> PodPath(const std::string& name_space, const std::string& name) {
  RETURN_IF_ERROR(CheckName(name_space));
  RETURN_IF_ERROR(CheckName(name));
  return absl::StrCat("/api/v1/namespaces/", name_space, "/pods/", name);
}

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

// The functions from here to the class throw json::exception. They take a mutable object so that a
// missing key reads as null.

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

PodObject ReadPod(json& object) {
  json& metadata = object["metadata"];
  const std::string phase = Text(object["status"]["phase"]);
  PodObject pod = {.pod = {metadata.at("uid"), metadata.at("namespace"), metadata.at("name")},
                   .node = Text(object["spec"]["nodeName"]),
                   .annotations = AnnotationsOf(object),
                   .pending = phase == "Pending",
                   .finished = phase == "Succeeded" || phase == "Failed",
                   .deleting = !metadata["deletionTimestamp"].is_null()};
  for (json& owner : metadata["ownerReferences"]) {
    pod.has_controller |= owner["controller"] == true && owner["kind"] != "Node";
  }
  for (json& init : object["spec"]["initContainers"]) {
    pod.containers.push_back(
        ReadContainer(init, init["restartPolicy"] == "Always" ? Kind::kSidecar : Kind::kInit));
  }
  for (json& app : object["spec"]["containers"])
    pod.containers.push_back(ReadContainer(app, Kind::kApp));
  return pod;
}

std::vector<PodObject> ReadPods(json& list) {
  std::vector<PodObject> pods;
  for (json& item : list["items"]) pods.push_back(ReadPod(item));
  return pods;
}

NodeObject ReadNode(json& object) {
  return {Text(object["metadata"]["resourceVersion"]), AnnotationsOf(object)};
}

json MergePatch(const AnnotationPatch& patch) {
  json annotations = json::object();
  for (const auto& [key, value] : patch) annotations[key] = value ? json(*value) : json();
  return {{"metadata", {{"annotations", annotations}}}};
}

class ApiClient : public Api {
 public:
  ApiClient(Credentials credentials, std::string node_name)
      : transport_(std::move(credentials)), node_name_(std::move(node_name)) {}

  absl::StatusOr<NodeObject> GetNode() override { return Get(NodePath(), ReadNode); }

  absl::Status PatchNode(const AnnotationPatch& patch,
                         const std::string& resource_version) override {
    json body = MergePatch(patch);
    if (!resource_version.empty()) body["metadata"]["resourceVersion"] = resource_version;
    return Write("PATCH", NodePath(), body);
  }

  absl::Status PatchAllocatable(const std::map<std::string, int>& amounts) override {
    json body;
    for (const auto& [resource, amount] : amounts) {
      body["status"]["allocatable"][resource] = std::to_string(amount);
    }
    return Write("PATCH", NodePath() + "/status", body);
  }

  absl::StatusOr<std::vector<PodObject>> ListPods() override {
    return Get("/api/v1/pods?fieldSelector=spec.nodeName%3D" + node_name_, ReadPods);
  }

  absl::StatusOr<PodObject> GetPod(const std::string& name_space,
                                   const std::string& name) override {
    ASSIGN_OR_RETURN(const std::string path, PodPath(name_space, name));
    return Get(path, ReadPod);
  }

  absl::Status PatchPod(const ObjectReference& pod, const AnnotationPatch& patch) override {
    ASSIGN_OR_RETURN(const std::string path, PodPath(pod.name_space, pod.name));
    json body = MergePatch(patch);
    body["metadata"]["uid"] = pod.uid;  // A UID cannot change, so this fails on another pod.
    return Write("PATCH", path, body);
  }

  absl::Status Evict(const ObjectReference& pod) override {
    ASSIGN_OR_RETURN(const std::string path, PodPath(pod.name_space, pod.name));
    return Write("POST", path + "/eviction",
                 {{"apiVersion", "policy/v1"},
                  {"kind", "Eviction"},
                  {"metadata", {{"namespace", pod.name_space}, {"name", pod.name}}},
                  {"deleteOptions", {{"preconditions", {{"uid", pod.uid}}}}}});
  }

  absl::Status RecordWarning(const ObjectReference& pod, const std::string& reason,
                             const std::string& message) override {
    const std::string now =
        absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone());
    const json object = {{"apiVersion", "v1"},
                         {"kind", "Pod"},
                         {"namespace", pod.name_space},
                         {"name", pod.name},
                         {"uid", pod.uid}};
    return Write("POST", absl::StrCat("/api/v1/namespaces/", pod.name_space, "/events"),
                 {{"metadata", {{"generateName", "accelslice-"}}},
                  {"involvedObject", object},
                  {"type", "Warning"},
                  {"reason", reason},
                  {"message", message},
                  {"source", {{"component", "accelslice"}, {"host", node_name_}}},
                  {"firstTimestamp", now},
                  {"lastTimestamp", now},
                  {"count", 1}});
  }

 private:
  std::string NodePath() const { return "/api/v1/nodes/" + node_name_; }

  template <typename T>
  absl::StatusOr<T> Get(const std::string& path, T (*read)(json&)) {
    ASSIGN_OR_RETURN(const std::string body, transport_.Send("GET", path));
    try {
      json object = json::parse(body);
      return read(object);
    } catch (const json::exception& error) {
      return absl::DataLossError(absl::StrCat("the API server's answer to ", path,
                                              " is garbled: ", Excerpt(error.what())));
    }
  }

  absl::Status Write(const std::string& method, const std::string& path, const json& body) {
    return transport_.Send(method, path, body.dump(-1, ' ', false, json::error_handler_t::replace))
        .status();
  }

  Transport transport_;
  const std::string node_name_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Api>> ConnectApi(const std::string& kubeconfig,
                                                std::string node_name) {
  ASSIGN_OR_RETURN(Credentials credentials,
                   kubeconfig.empty() ? InClusterCredentials() : KubeconfigCredentials(kubeconfig));
  RETURN_IF_ERROR(Annotate(CheckName(node_name), "set --node-name or NODE_NAME"));
  return std::make_unique<ApiClient>(std::move(credentials), std::move(node_name));
}

}  // namespace accelslice
