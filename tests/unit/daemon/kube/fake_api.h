// An API server of one node, in memory. Not thread-safe.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "daemon/kube/api.h"

namespace accelslice {

// Each watch plays the next script.
template <typename Object>
struct ScriptedListWatch : ListWatch<Object> {
  struct Script {
    std::vector<WatchEvent<Object>> events;
    absl::Status end;
  };

  absl::StatusOr<ObjectList<Object>> List() override {
    ++lists;
    return list;
  }
  absl::Status Watch(const std::string& resource_version,
                     const typename ListWatch<Object>::OnEvent& on_event,
                     std::stop_token) override {
    if (scripts.empty()) return absl::PermissionDeniedError("forbidden");
    watched_from.push_back(resource_version);
    const Script script = scripts.front();
    scripts.pop_front();
    std::ranges::for_each(script.events, on_event);
    return script.end;
  }

  ObjectList<Object> list = {.resource_version = "1"};
  std::deque<Script> scripts;
  int lists = 0;
  std::vector<std::string> watched_from;
};

// A test overrides the calls that it expects.
class FakeApi : public Api {
 public:
  ScriptedListWatch<NodeObject>& nodes() override { return nodes_; }
  ScriptedListWatch<PodObject>& pods() override { return pods_; }

  absl::StatusOr<PodObject> GetPod(const std::string&, const std::string& name) override {
    for (const auto& [uid, object] : pods().list.items) {
      if (object.pod.name == name) return object;
    }
    return absl::NotFoundError(name);
  }
  absl::StatusOr<NodeObject> GetNode() override { return unexpected_; }
  absl::Status PatchNode(const AnnotationPatch&, const std::string&) override {
    return unexpected_;
  }
  absl::Status PatchAllocatable(const std::map<std::string, int>&) override { return unexpected_; }
  absl::Status PatchCondition(const std::string&, const NodeCondition&, bool) override {
    return unexpected_;
  }
  absl::Status PatchPod(const ObjectReference&, const AnnotationPatch&) override {
    return unexpected_;
  }
  absl::Status Evict(const PodObject&) override { return unexpected_; }
  absl::Status EvictPending(const PodObject&) override { return unexpected_; }
  absl::Status CheckEviction(const PodObject&) override { return unexpected_; }
  absl::StatusOr<bool> JobIgnoresEviction(const PodObject&) override { return unexpected_; }
  absl::Status RecordEvent(const Event&) override { return unexpected_; }

 private:
  const absl::Status unexpected_ = absl::UnimplementedError("the test expects no such call");
  ScriptedListWatch<NodeObject> nodes_;
  ScriptedListWatch<PodObject> pods_;
};

}  // namespace accelslice
