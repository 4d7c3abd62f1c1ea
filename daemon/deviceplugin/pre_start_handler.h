// Lets a container start once its whole pod has a grant. A refusal becomes an event on the pod, and
// the kubelet asks again, so the pod waits. Thread-safe.
#pragma once

#include <span>
#include <string>

#include "daemon/cdi/unread_specs.h"
#include "daemon/config/live_config.h"
#include "daemon/deviceplugin/pod_queue.h"
#include "daemon/deviceplugin/pod_resolver.h"
#include "daemon/deviceplugin/scheduler_mode.h"
#include "daemon/deviceplugin/waiting_pods.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class PreStartHandler {
 public:
  PreStartHandler(Ledger& ledger, const SchedulerMode& mode, const Allocator& allocator,
                  PodResolver& resolver, PodQueue& queue, WaitingPods& waiting, UnreadSpecs& unread,
                  const LiveConfig& config, Clock& clock);

  // Answers PreStartContainer. Repeating the call changes nothing.
  absl::Status Handle(const std::string& resource, std::span<const std::string> ids);

  // Gives a grant to a pod that runs on whole devices without one, as after a takeover, or after
  // the state file was lost.
  absl::Status Adopt(const std::string& pod_uid, std::span<const Assignment> assignments);

 private:
  // A pod, and its request unless that is malformed.
  struct ResolvedPod {
    ObjectReference pod;
    absl::StatusOr<AllocationRequest> request;
    // A plugin before ours admitted it, so it has its devices whatever we say.
    bool inherited = false;
  };

  absl::StatusOr<ResolvedPod> ResolvePod(const std::string& resource,
                                         std::span<const std::string> ids);
  absl::StatusOr<ResolvedPod> TryResolvePod(const std::string& resource,
                                            std::span<const std::string> ids);

  Ledger& ledger_;
  const SchedulerMode& mode_;
  const Allocator& allocator_;
  PodResolver& resolver_;
  PodQueue& queue_;
  WaitingPods& waiting_;
  UnreadSpecs& unread_;
  const LiveConfig& config_;
  Clock& clock_;
};

}  // namespace accelslice
