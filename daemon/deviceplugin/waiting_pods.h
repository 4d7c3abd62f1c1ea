// The pods whose start was refused, and which the kubelet keeps trying. A pod's start and its
// eviction both pass through here, so that only one of them happens. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "daemon/kubelet/checkpoint.h"
#include "daemon/kubelet/plugin_status.h"

namespace accelslice {

// Whether its request is malformed, or would not fit even if the node were empty.
bool CanNeverStart(const WaitingPod& waiting);

class WaitingPods {
 public:
  explicit WaitingPods(const Clock& clock) : clock_(clock) {}

  // `listener` must be quick. It is called when a refusal changes, and when a pod is marked as
  // leaving. Subscribe before threads start.
  void Subscribe(std::function<void()> listener) { listener_ = std::move(listener); }

  void NoteRefusal(const ObjectReference& pod, std::optional<AllocationRequest> request,
                   const absl::Status& reason);
  // Call before a container of the pod is let start. kAborted if the pod is being evicted.
  absl::Status NoteStart(const std::string& pod_uid);

  void Nominate(const std::string& pod_uid, std::set<DeviceId> devices);
  void MarkLeaving(const std::string& pod_uid);
  // Keeps the pod from starting. False if it no longer waits.
  bool BeginEviction(const std::string& pod_uid);
  void CancelEviction(const std::string& pod_uid);

  std::vector<WaitingPod> List() const;
  // The UIDs of those that `matches` accepts.
  std::set<std::string> Select(const std::function<bool(const WaitingPod&)>& matches) const;
  // Forgets the pods that the kubelet no longer has.
  void ForgetAllBut(const Checkpoint& checkpoint);

 private:
  struct Entry {
    WaitingPod pod;
    bool evicting = false;
  };

  const Clock& clock_;
  std::function<void()> listener_ = [] {};
  mutable Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);  // By pod UID.
};

}  // namespace accelslice
