#include "daemon/kube/api_client.h"

#include "absl/time/clock.h"
#include "daemon/base/printable.h"
#include "daemon/kube/collection.h"
#include "daemon/kube/object_json.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

absl::StatusOr<std::string> PodPath(const std::string& name_space, const std::string& name) {
  RETURN_IF_ERROR(CheckName(name_space));
  RETURN_IF_ERROR(CheckName(name));
  return absl::StrCat("/api/v1/namespaces/", name_space, "/pods/", name);
}

json MergePatch(const AnnotationPatch& patch) {
  json annotations = json::object();
  for (const auto& [key, value] : patch) annotations[key] = value ? json(*value) : json();
  return {{"metadata", {{"annotations", annotations}}}};
}

std::string Timestamp() {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone());
}

json ConditionPatch(const json& condition) {
  return {{"status", {{"conditions", json::array({condition})}}}};
}

json Preconditions(const PodObject& object) {
  return {{"uid", object.pod.uid}, {"resourceVersion", object.resource_version}};
}

class ApiClient : public Api {
 public:
  ApiClient(Credentials credentials, std::string node_name, Clock& clock)
      : transport_(std::move(credentials), clock), node_name_(std::move(node_name)) {}

  ListWatch<NodeObject>& nodes() override { return nodes_; }
  ListWatch<PodObject>& pods() override { return pods_; }

  absl::StatusOr<NodeObject> GetNode() override {
    return GetObject(transport_, NodePath(), ReadNode);
  }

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

  absl::Status PatchCondition(const std::string& type, const NodeCondition& condition,
                              bool is_transition) override {
    json entry = {{"type", type},
                  {"status", condition.status ? "True" : "False"},
                  {"reason", condition.reason},
                  {"message", condition.message},
                  {"lastHeartbeatTime", Timestamp()}};
    if (is_transition) entry["lastTransitionTime"] = Timestamp();
    return Write("PATCH", NodePath() + "/status", ConditionPatch(entry));
  }

  absl::StatusOr<PodObject> GetPod(const std::string& name_space,
                                   const std::string& name) override {
    ASSIGN_OR_RETURN(const std::string path, PodPath(name_space, name));
    return GetObject(transport_, path, ReadPod);
  }

  absl::Status PatchPod(const ObjectReference& pod, const AnnotationPatch& patch) override {
    ASSIGN_OR_RETURN(const std::string path, PodPath(pod.name_space, pod.name));
    json body = MergePatch(patch);
    body["metadata"]["uid"] = pod.uid;  // A UID cannot change, so this fails on another pod.
    return Write("PATCH", path, body);
  }

  absl::Status Evict(const PodObject& object) override {
    return PostEviction(object, /*dry_run=*/false);
  }
  absl::Status EvictPending(const PodObject& object) override {
    const absl::Status deleted = DeleteAsDisrupted(object);
    if (!absl::IsPermissionDenied(deleted)) return deleted;
    const absl::Status evicted = Evict(object);
    // Where only the deletion was refused, the mark has made `object` out of date.
    return absl::IsPermissionDenied(evicted) || absl::IsAborted(evicted)
               ? Annotate(evicted, absl::StrCat(deleted.message(), "; nor could it be evicted"))
               : evicted;
  }
  absl::Status CheckEviction(const PodObject& object) override {
    return PostEviction(object, /*dry_run=*/true);
  }

  absl::StatusOr<bool> JobIgnoresEviction(const PodObject& object) override {
    RETURN_IF_ERROR(CheckName(object.pod.name_space));
    RETURN_IF_ERROR(CheckName(object.job));
    return GetObject(
        transport_,
        absl::StrCat("/apis/batch/v1/namespaces/", object.pod.name_space, "/jobs/", object.job),
        IgnoresDisruptions);
  }

  absl::Status RecordEvent(const Event& event) override {
    // As in the kubelet's own events, a node's name stands for its UID.
    const ObjectReference object = event.pod.value_or(ObjectReference{node_name_, "", node_name_});
    const std::string name_space = event.pod ? object.name_space : "default";
    RETURN_IF_ERROR(CheckName(name_space));
    const json involved = {{"apiVersion", "v1"},
                           {"kind", event.pod ? "Pod" : "Node"},
                           {"namespace", object.name_space},
                           {"name", object.name},
                           {"uid", object.uid}};
    const std::string now = Timestamp();
    return Write("POST", absl::StrCat("/api/v1/namespaces/", name_space, "/events"),
                 {{"metadata", {{"generateName", "accelslice-"}}},
                  {"involvedObject", involved},
                  {"type", event.type == Event::Type::kWarning ? "Warning" : "Normal"},
                  {"reason", event.reason},
                  {"message", Printable(event.message)},
                  {"source", {{"component", "accelslice"}, {"host", node_name_}}},
                  {"firstTimestamp", now},
                  {"lastTimestamp", now},
                  {"count", 1}});
  }

 private:
  std::string NodePath() const { return "/api/v1/nodes/" + node_name_; }

  absl::Status PostEviction(const PodObject& object, bool dry_run) {
    const ObjectReference& pod = object.pod;
    ASSIGN_OR_RETURN(const std::string path, PodPath(pod.name_space, pod.name));
    json options = {{"preconditions", Preconditions(object)}};
    if (dry_run) options["dryRun"] = json::array({"All"});
    return Write("POST", path + "/eviction",
                 {{"apiVersion", "policy/v1"},
                  {"kind", "Eviction"},
                  {"metadata", {{"namespace", pod.name_space}, {"name", pod.name}}},
                  {"deleteOptions", options}});
  }

  // A Job's podFailurePolicy knows an eviction by this condition. If the pod stays, the
  // disruption controller takes it back two minutes after the last try.
  absl::Status DeleteAsDisrupted(const PodObject& object) {
    ASSIGN_OR_RETURN(const std::string path, PodPath(object.pod.name_space, object.pod.name));
    json patch = ConditionPatch({{"type", "DisruptionTarget"},
                                 {"status", "True"},
                                 {"reason", "DeletionByAccelslice"},
                                 {"lastTransitionTime", Timestamp()}});
    patch["metadata"] = Preconditions(object);
    ASSIGN_OR_RETURN(const std::string reply,
                     SendObject(transport_, "PATCH", path + "/status", patch));
    ASSIGN_OR_RETURN(const PodObject marked, ParseReply(reply, path, ReadPod));
    return Write("DELETE", path, {{"preconditions", Preconditions(marked)}});
  }

  absl::Status Write(const std::string& method, const std::string& path, const json& body) {
    return SendObject(transport_, method, path, body).status();
  }

  Transport transport_;
  const std::string node_name_;
  Collection<NodeObject> nodes_{
      transport_, "/api/v1/nodes?fieldSelector=metadata.name%3D" + node_name_, ReadNode};
  Collection<PodObject> pods_{transport_,
                              "/api/v1/pods?fieldSelector=spec.nodeName%3D" + node_name_, ReadPod};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Api>> ConnectApi(const std::string& kubeconfig,
                                                std::string node_name, Clock& clock) {
  ASSIGN_OR_RETURN(Credentials credentials, NodeCredentials(kubeconfig, node_name));
  return ConnectApi(std::move(credentials), std::move(node_name), clock);
}

absl::StatusOr<std::unique_ptr<Api>> ConnectApi(Credentials credentials, std::string node_name,
                                                Clock& clock) {
  RETURN_IF_ERROR(CheckName(node_name));
  return std::make_unique<ApiClient>(std::move(credentials), std::move(node_name), clock);
}

}  // namespace accelslice
