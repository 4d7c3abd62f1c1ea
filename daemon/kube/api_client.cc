#include "daemon/kube/api_client.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "daemon/kube/object_json.h"
#include "daemon/kube/transport.h"
#include "hal/host_root.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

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

template <typename Read>
absl::StatusOr<std::invoke_result_t<Read, json&>> Parse(const std::string& text,
                                                        const std::string& path, Read read) {
  try {
    json object = json::parse(text);
    return read(object);
  } catch (const json::exception& error) {
    return absl::DataLossError(
        absl::StrCat("the API server's answer to ", path, " is garbled: ", Excerpt(error.what())));
  }
}

template <typename Read>
absl::StatusOr<std::invoke_result_t<Read, json&>> Get(Transport& transport, const std::string& path,
                                                      Read read) {
  ASSIGN_OR_RETURN(const std::string body, transport.Send({.path = path}));
  return Parse(body, path, read);
}

template <typename Object>
class Collection : public ListWatch<Object> {
 public:
  // `path` has a query, which selects the objects.
  Collection(Transport& transport, std::string path, Object (*read)(json&))
      : transport_(transport), path_(std::move(path)), read_(read) {}

  absl::StatusOr<ObjectList<Object>> List() override {
    return Get(transport_, path_, [this](json& reply) {
      ObjectList<Object> list = {.resource_version = reply.at("metadata").at("resourceVersion")};
      for (json& item : reply["items"]) list.items[item.at("metadata").at("uid")] = read_(item);
      return list;
    });
  }

  absl::Status Watch(const std::string& resource_version,
                     const typename ListWatch<Object>::OnEvent& on_event,
                     std::stop_token stop) override {
    const Duration length = Jittered(std::chrono::minutes(8));
    absl::Status failure;
    const auto on_line = [&](const std::string& line) {
      const auto read = Parse(line, path_, [&](json& event) {
        if (event.at("type") == "ERROR") {
          failure = ApiError(event.at("object").at("code"), event["object"].value("message", ""));
        } else {
          on_event(ReadEvent(event.at("type"), event.at("object")));
        }
        return failure.ok();
      });
      failure.Update(read.status());
      return failure.ok();
    };
    const absl::StatusOr<std::string> ended = transport_.Send(
        {.path = absl::StrCat(path_, "&watch=true&allowWatchBookmarks=true&resourceVersion=",
                              UrlEscape(resource_version),
                              "&timeoutSeconds=", length / std::chrono::seconds(1)),
         .timeout = length + std::chrono::seconds(30),
         .stop = std::move(stop),
         .on_open = [&] { on_event({}); },
         .on_line = on_line});
    return ended.ok() ? failure : ended.status();
  }

 private:
  WatchEvent<Object> ReadEvent(const std::string& type, json& object) const {
    using Type = typename WatchEvent<Object>::Type;
    if (type == "BOOKMARK") {
      return {
          Type::kBookmark, "", {.resource_version = object.at("metadata").at("resourceVersion")}};
    }
    return {type == "DELETED" ? Type::kDeleted : Type::kChanged, object.at("metadata").at("uid"),
            read_(object)};
  }

  Transport& transport_;
  const std::string path_;
  Object (*const read_)(json&);
};

json MergePatch(const AnnotationPatch& patch) {
  json annotations = json::object();
  for (const auto& [key, value] : patch) annotations[key] = value ? json(*value) : json();
  return {{"metadata", {{"annotations", annotations}}}};
}

class ApiClient : public Api {
 public:
  ApiClient(Credentials credentials, std::string node_name, Clock& clock)
      : transport_(std::move(credentials), clock), node_name_(std::move(node_name)) {}

  ListWatch<NodeObject>& nodes() override { return nodes_; }
  ListWatch<PodObject>& pods() override { return pods_; }

  absl::StatusOr<NodeObject> GetNode() override { return Get(transport_, NodePath(), ReadNode); }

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

  absl::StatusOr<PodObject> GetPod(const std::string& name_space,
                                   const std::string& name) override {
    ASSIGN_OR_RETURN(const std::string path, PodPath(name_space, name));
    return Get(transport_, path, ReadPod);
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
  absl::Status CheckEviction(const PodObject& object) override {
    return PostEviction(object, /*dry_run=*/true);
  }

  absl::StatusOr<bool> JobIgnoresEviction(const PodObject& object) override {
    RETURN_IF_ERROR(CheckName(object.pod.name_space));
    RETURN_IF_ERROR(CheckName(object.job));
    return Get(
        transport_,
        absl::StrCat("/apis/batch/v1/namespaces/", object.pod.name_space, "/jobs/", object.job),
        IgnoresDisruptions);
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

  absl::Status PostEviction(const PodObject& object, bool dry_run) {
    const ObjectReference& pod = object.pod;
    ASSIGN_OR_RETURN(const std::string path, PodPath(pod.name_space, pod.name));
    json options = {
        {"preconditions", {{"uid", pod.uid}, {"resourceVersion", object.resource_version}}}};
    if (dry_run) options["dryRun"] = json::array({"All"});
    return Write("POST", path + "/eviction",
                 {{"apiVersion", "policy/v1"},
                  {"kind", "Eviction"},
                  {"metadata", {{"namespace", pod.name_space}, {"name", pod.name}}},
                  {"deleteOptions", options}});
  }

  absl::Status Write(const std::string& method, const std::string& path, const json& body) {
    return transport_
        .Send({method, path, {}, body.dump(-1, ' ', false, json::error_handler_t::replace)})
        .status();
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
  ASSIGN_OR_RETURN(Credentials credentials,
                   kubeconfig.empty() ? InClusterCredentials() : KubeconfigCredentials(kubeconfig));
  RETURN_IF_ERROR(Annotate(CheckName(node_name), "set --node-name or NODE_NAME"));
  return std::make_unique<ApiClient>(std::move(credentials), std::move(node_name), clock);
}

}  // namespace accelslice
