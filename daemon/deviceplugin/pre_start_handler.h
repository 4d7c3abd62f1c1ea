// Lets a container start once its whole pod has a grant. A refusal becomes an event on the pod, and
// the kubelet asks again, so the pod waits. Thread-safe.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "daemon/config/live_config.h"
#include "daemon/deviceplugin/pod_resolver.h"
#include "daemon/deviceplugin/scheduler_mode.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

struct WaitingPod {
  ObjectReference pod;
  std::optional<AllocationRequest> request;  // Empty if it could not be read.
  absl::Status reason;
  absl::Time since;
};

class PreStartHandler {
 public:
  PreStartHandler(Ledger& ledger, const SchedulerMode& mode, const Allocator& allocator,
                  PodResolver& resolver, const LiveConfig& config);

  // Answers PreStartContainer. Repeating the call changes nothing.
  absl::Status Open(const std::string& resource, std::span<const std::string> ids);

  // Gives a grant to a pod that runs on whole devices without one, as after a takeover, or after
  // the state file was lost.
  absl::Status Adopt(const std::string& pod_uid, std::span<const Assignment> assignments);

  std::vector<WaitingPod> Waiting() const;
  // Stops listing the waiting pods that the kubelet no longer has.
  void ForgetAllBut(const Checkpoint& checkpoint);

 private:
  // A pod, and its request unless that is malformed.
  struct ResolvedPod {
    ObjectReference pod;
    absl::StatusOr<AllocationRequest> request;
    // A plugin before ours admitted it, so it has its devices whatever we say.
    bool inherited = false;
  };

  absl::StatusOr<ResolvedPod> Identify(const std::string& resource,
                                       std::span<const std::string> ids);
  absl::StatusOr<ResolvedPod> TryIdentify(const std::string& resource,
                                          std::span<const std::string> ids);
  void NoteOutcome(const ResolvedPod& resolved, const absl::Status& outcome);

  Ledger& ledger_;
  const SchedulerMode& mode_;
  const Allocator& allocator_;
  PodResolver& resolver_;
  const LiveConfig& config_;

  mutable Mutex mutex_;
  std::map<std::string, WaitingPod> waiting_ ABSL_GUARDED_BY(mutex_);  // By pod UID.
};

}  // namespace accelslice
