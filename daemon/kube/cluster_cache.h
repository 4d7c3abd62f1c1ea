// This node and its pods, as the watches last showed them. What the caches lack is read from the
// API server, so everything also works before they start, during an outage, and with credentials
// that may not watch. A write that depends on what it read needs a live read and a precondition.
// Thread-safe.
#pragma once

#include <algorithm>
#include <set>
#include <string>

#include "daemon/kube/api.h"
#include "daemon/kube/watch_cache.h"

namespace accelslice {

class ClusterCache {
 public:
  explicit ClusterCache(Api& api) : api_(api) {}

  // Whoever reads one of the two kinds starts its watch.
  void WatchNode() { nodes_.Start(); }
  void WatchPods() { pods_.Start(); }
  // Ends both, so that no listener is called any more.
  void Stop() {
    nodes_.Stop();
    pods_.Stop();
  }

  // `listener` gets the node whenever the watch has news of it, and an empty one when the watch
  // fails.
  void SubscribeToNode(std::function<void(const NodeObject&)> listener);
  // `listener` is called whenever WatchedPods may have changed, and must be quick.
  void SubscribeToPods(std::function<void()> listener) { pods_.Subscribe(std::move(listener)); }
  bool watches_pods() const { return pods_.current(); }
  // The node's pods, by the UID that the kubelet knows. Never calls the API server, so it is empty
  // without a watch.
  PodsByUid WatchedPods() const;

  TimePoint last_outage() const { return std::max(nodes_.last_outage(), pods_.last_outage()); }

  absl::StatusOr<NodeObject> GetNode();
  // The node's pod with this UID. Its name, where known, saves listing them all.
  absl::StatusOr<PodObject> FindPod(const ObjectReference& pod);
  // Those of the pods that exist, by UID.
  absl::StatusOr<std::map<std::string, PodObject>> FindPods(const std::set<std::string>& uids);

 private:
  Api& api_;
  WatchCache<NodeObject> nodes_{"the node", api_.nodes()};
  WatchCache<PodObject> pods_{"the node's pods", api_.pods()};
};

}  // namespace accelslice
