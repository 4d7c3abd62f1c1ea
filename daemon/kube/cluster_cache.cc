#include "daemon/kube/cluster_cache.h"

#include "hal/status.h"

namespace accelslice {

void ClusterCache::SubscribeToNode(std::function<void(const NodeObject&)> listener) {
  nodes_.Subscribe([this, listener = std::move(listener)] {
    const auto cached = nodes_.Select([](const std::string&) { return true; });
    listener(cached.empty() ? NodeObject() : cached.begin()->second);
  });
}

PodsByUid ClusterCache::WatchedPods() const {
  PodsByUid pods;
  for (auto& [uid, object] : pods_.Select([](const std::string&) { return true; })) {
    const std::string known_as = object.static_uid.empty() ? uid : object.static_uid;
    pods[known_as] = std::move(object);
  }
  return pods;
}

absl::StatusOr<NodeObject> ClusterCache::GetNode() {
  const auto cached = nodes_.Select([](const std::string&) { return true; });
  return cached.empty() ? api_.GetNode() : cached.begin()->second;
}

absl::StatusOr<PodObject> ClusterCache::FindPod(const ObjectReference& pod) {
  auto found = pods_.Select([&](const std::string& uid) { return uid == pod.uid; });
  if (found.empty() && pod.name.empty()) {
    ASSIGN_OR_RETURN(found, FindPods({pod.uid}));
  } else if (found.empty()) {
    ASSIGN_OR_RETURN(const PodObject named, api_.GetPod(pod.name_space, pod.name));
    found[named.pod.uid] = named;
  }
  if (found.contains(pod.uid)) return found[pod.uid];
  return absl::NotFoundError("the API server has no pod with UID " + pod.uid);
}

absl::StatusOr<std::map<std::string, PodObject>> ClusterCache::FindPods(
    const std::set<std::string>& uids) {
  auto cached = pods_.Select([&](const std::string& uid) { return uids.contains(uid); });
  if (cached.size() == uids.size()) return cached;
  ASSIGN_OR_RETURN(ObjectList<PodObject> list, api_.pods().List());
  std::erase_if(list.items, [&](const auto& entry) { return !uids.contains(entry.first); });
  return std::move(list.items);
}

}  // namespace accelslice
