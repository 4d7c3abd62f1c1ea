// The few calls that the daemon makes to the Kubernetes API, all about its own node and that node's
// pods. Thread-safe.
//
// HTTP 404 is kNotFound, 409 kAborted, 429 kResourceExhausted, 401 and 403 kPermissionDenied, 500
// kInternal, and an API server that is away kUnavailable.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/ledger/grant.h"

namespace accelslice {

using Annotations = std::map<std::string, std::string>;
// A key without a value is removed.
using AnnotationPatch = std::map<std::string, std::optional<std::string>>;

struct NodeObject {
  std::string resource_version;
  Annotations annotations;
};

struct PodObject {
  struct Container {
    enum class Kind { kInit, kSidecar, kApp };

    std::string name;
    Kind kind = Kind::kApp;
    // Those that are whole numbers. A request stands in for a missing limit.
    std::map<std::string, int64_t> limits;
  };

  ObjectReference pod;
  std::string node;
  Annotations annotations;
  std::vector<Container> containers;  // Init containers and sidecars first, in the spec's order.
  // Whether a controller would replace it. The node, which owns a static pod, is no such thing.
  bool has_controller = false;
  bool pending = false;   // Its phase is Pending.
  bool finished = false;  // Its phase is Succeeded or Failed.
  bool deleting = false;
};

class Api {
 public:
  virtual ~Api() = default;

  virtual absl::StatusOr<NodeObject> GetNode() = 0;
  // With a resource version, it is kAborted if the node has changed since.
  virtual absl::Status PatchNode(const AnnotationPatch& patch,
                                 const std::string& resource_version) = 0;
  virtual absl::Status PatchAllocatable(const std::map<std::string, int>& amounts) = 0;

  // The pods that are bound to the node.
  virtual absl::StatusOr<std::vector<PodObject>> ListPods() = 0;
  // By namespace and name, wherever it is bound.
  virtual absl::StatusOr<PodObject> GetPod(const std::string& name_space,
                                           const std::string& name) = 0;

  // These never touch a later pod of the same name.
  virtual absl::Status PatchPod(const ObjectReference& pod, const AnnotationPatch& patch) = 0;
  virtual absl::Status Evict(const ObjectReference& pod) = 0;
  virtual absl::Status RecordWarning(const ObjectReference& pod, const std::string& reason,
                                     const std::string& message) = 0;
};

// The node's pod with this UID. Its name, where known, saves listing them all.
inline absl::StatusOr<PodObject> FindPod(Api& api, const ObjectReference& pod) {
  if (!pod.name.empty()) {
    absl::StatusOr<PodObject> named = api.GetPod(pod.name_space, pod.name);
    if (!named.ok() || named->pod.uid == pod.uid) return named;
  } else {
    absl::StatusOr<std::vector<PodObject>> pods = api.ListPods();
    if (!pods.ok()) return pods.status();
    for (PodObject& listed : *pods) {
      if (listed.pod.uid == pod.uid) return std::move(listed);
    }
  }
  return absl::NotFoundError("the API server has no pod with UID " + pod.uid);
}

}  // namespace accelslice
