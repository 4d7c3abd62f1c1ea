// The pods that the kubelet has admitted and that have no grant yet. Each gets room reserved as
// soon as it fits, by priority and then by age, and keeps it through its image pulls and init
// containers. A pod that does not fit holds back others only from the devices that are being
// cleared for it. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/deviceplugin/pod_resolver.h"
#include "daemon/kube/api.h"

namespace accelslice {

class PodQueue {
 public:
  // `pod_objects` is null without API access.
  PodQueue(Loop& loop, Ledger& ledger, const SchedulerMode& mode, PodResolver& resolver,
           const WaitingPods& waiting, WatchedPods pod_objects);

  // Prepares the pod if there is room for it once those ahead of it have had their turn.
  absl::Status Prepare(const AllocationRequest& request);

 private:
  struct Entry {
    AllocationRequest request;
    // Until the API server has shown the pod, these are 0 and the time at which it was queued.
    int priority = 0;
    absl::Time created;
    uint64_t arrival = 0;  // Creation times are in whole seconds.
    absl::Status refusal;
  };

  TimePoint RunOnce(TimePoint now);
  // Queues the checkpoint's new pods. An error means that one of them must be read again.
  absl::Status ReadNewPods(const PodResolver::View& view);
  void Enqueue(const AllocationRequest& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Drops the pods that have ended or have a grant, and returns those that lack room, in order.
  std::vector<Entry*> Unplaced() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReserveInOrder() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Ledger& ledger_;
  const SchedulerMode& mode_;
  PodResolver& resolver_;
  const WaitingPods& waiting_;
  const WatchedPods pod_objects_;
  const TimePoint await_pods_until_;

  Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);  // By pod UID.
  uint64_t arrivals_ ABSL_GUARDED_BY(mutex_) = 0;

  // The assignments that each pod had when it was read. Only the task uses this.
  Checkpoint read_;
  Loop::Task& task_;
};

}  // namespace accelslice
