// The few calls that the daemon makes to the Kubernetes API, all about its own node and that node's
// pods. Thread-safe.
//
// HTTP 404 is kNotFound, 409 kAborted, 410 kFailedPrecondition, 429 kResourceExhausted, 401 and 403
// kPermissionDenied, 500 kInternal, and an API server that is away kUnavailable.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "daemon/ledger/grant.h"

namespace accelslice {

using Annotations = std::map<std::string, std::string>;
// A key without a value is removed.
using AnnotationPatch = std::map<std::string, std::optional<std::string>>;

struct NodeCondition {
  bool operator==(const NodeCondition&) const = default;

  bool status = false;
  std::string reason;
  std::string message;
};

struct NodeObject {
  std::string resource_version;
  Annotations annotations;
  std::map<std::string, int> allocatable;  // Of the extended resources.
  std::string heartbeat;                   // Changes with each of the kubelet's reports.
  std::string uid;
  std::map<std::string, std::string> labels;
  std::map<std::string, NodeCondition> conditions;  // By type.
};

struct Event {
  enum class Type { kNormal, kWarning };

  bool operator==(const Event&) const = default;

  std::optional<ObjectReference> pod;  // Empty for an event of the node.
  std::string reason;
  std::string message;
  Type type = Type::kWarning;
};

struct PodObject {
  // One entry of a container's resources.claims.
  struct ClaimUse {
    std::string claim;    // The ResourceClaim's own name, in the pod's namespace.
    std::string request;  // Empty for all of them.
  };

  struct Container {
    enum class Kind { kInit, kSidecar, kApp };

    std::string name;
    Kind kind = Kind::kApp;
    // Those that are whole numbers. A request stands in for a missing limit.
    std::map<std::string, int64_t> limits;
    std::vector<ClaimUse> claims;
  };

  // Whether one of its containers names the claim. An earlier claim may have had the same name.
  bool Uses(const ObjectReference& claim) const {
    return pod.name_space == claim.name_space &&
           std::ranges::any_of(containers, [&](const Container& container) {
             return std::ranges::count(container.claims, claim.name, &ClaimUse::claim) > 0;
           });
  }

  ObjectReference pod;
  std::string resource_version;
  std::string node;
  Annotations annotations;
  std::vector<Container> containers;  // Init containers and sidecars first, in the spec's order.
  // Whether a controller would replace it. The node, which owns a static pod, is no such thing.
  bool has_controller = false;
  bool pending = false;   // Its phase is Pending.
  bool finished = false;  // Its phase is Succeeded or Failed.
  bool deleting = false;
  // Its restartPolicy is not Always, so whatever owns it takes its end for a result.
  bool runs_to_completion = false;
  std::string job;  // The name of the batch/v1 Job that controls it, if any.
  // Set for a mirror pod: the UID by which the kubelet knows the static pod.
  std::string static_uid;
  int priority = 0;
  bool may_preempt = true;  // Its preemptionPolicy is not Never.
  absl::Time created;
};

using PodsByUid = std::map<std::string, PodObject>;
// As ClusterCache::WatchedPods.
using WatchedPods = std::function<PodsByUid()>;

template <typename Object>
struct ObjectList {
  std::map<std::string, Object> items;  // By UID.
  std::string resource_version;
};

template <typename Object>
struct WatchEvent {
  // kOpened comes first, once the server has accepted the watch, and carries nothing.
  enum class Type { kOpened, kChanged, kDeleted, kBookmark };

  Type type = Type::kOpened;
  std::string uid;
  Object object;  // A bookmark's has only its resource version.
};

// Objects of one kind.
template <typename Object>
class ListWatch {
 public:
  using OnEvent = std::function<void(WatchEvent<Object>)>;

  virtual ~ListWatch() = default;
  virtual absl::StatusOr<ObjectList<Object>> List() = 0;
  // Reports the changes after `resource_version`, and returns OK when the server ends the watch, as
  // it does after some minutes.
  virtual absl::Status Watch(const std::string& resource_version, const OnEvent& on_event,
                             std::stop_token stop) = 0;
};

class Api {
 public:
  virtual ~Api() = default;

  // The node alone, and the pods that are bound to it.
  virtual ListWatch<NodeObject>& nodes() = 0;
  virtual ListWatch<PodObject>& pods() = 0;

  virtual absl::StatusOr<NodeObject> GetNode() = 0;
  // With a resource version, it is kAborted if the node has changed since.
  virtual absl::Status PatchNode(const AnnotationPatch& patch,
                                 const std::string& resource_version) = 0;
  virtual absl::Status PatchAllocatable(const std::map<std::string, int>& amounts) = 0;
  // Leaves the other conditions alone. `is_transition` says that its status changes.
  virtual absl::Status PatchCondition(const std::string& type, const NodeCondition& condition,
                                      bool is_transition) = 0;

  // By namespace and name, wherever it is bound.
  virtual absl::StatusOr<PodObject> GetPod(const std::string& name_space,
                                           const std::string& name) = 0;

  // These never touch a later pod of the same name.
  virtual absl::Status PatchPod(const ObjectReference& pod, const AnnotationPatch& patch) = 0;
  // kAborted if the pod has changed since it was read.
  virtual absl::Status Evict(const PodObject& pod) = 0;
  // Does to a pending pod what Evict would, since no disruption budget covers one. It uses calls
  // that an admission policy can confine to this node, or else, if those are forbidden, Evict.
  virtual absl::Status EvictPending(const PodObject& pod) = 0;
  // A dry run of Evict. kResourceExhausted if a disruption budget forbids it.
  virtual absl::Status CheckEviction(const PodObject& pod) = 0;
  // Whether the podFailurePolicy of the pod's Job keeps an eviction from counting as a failure.
  virtual absl::StatusOr<bool> JobIgnoresEviction(const PodObject& pod) = 0;

  virtual absl::Status RecordEvent(const Event& event) = 0;
};

}  // namespace accelslice
