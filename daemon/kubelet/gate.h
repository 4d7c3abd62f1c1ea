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
#include "daemon/kubelet/front_end.h"
#include "daemon/kubelet/pod_finder.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

struct WaitingPod {
  Pod pod;
  std::optional<Claim> claim;  // Empty if it could not be read.
  absl::Status reason;
  absl::Time since;
};

class Gate {
 public:
  Gate(Ledger& ledger, const FrontEnd& front_end, const Allocator& allocator, PodFinder& finder,
       const LiveConfig& config);

  // Answers PreStartContainer. Repeating the call changes nothing.
  absl::Status Open(const std::string& resource, std::span<const std::string> ids);

  // Gives a grant to a pod that runs on whole devices without one, as after a takeover, or after
  // the state file was lost.
  absl::Status Adopt(const std::string& pod_uid, std::span<const Assignment> assignments);

  std::vector<WaitingPod> Waiting() const;
  // Stops listing the waiting pods that the kubelet no longer has.
  void ForgetAllBut(const Checkpoint& checkpoint);

 private:
  // A pod, and its claim unless that is malformed.
  struct Applicant {
    Pod pod;
    absl::StatusOr<Claim> claim;
    // A plugin before ours admitted it, so it has its devices whatever we say.
    bool inherited = false;
  };

  absl::StatusOr<Applicant> Identify(const std::string& resource, std::span<const std::string> ids);
  absl::StatusOr<Applicant> TryIdentify(const std::string& resource,
                                        std::span<const std::string> ids,
                                        Clock::time_point started);
  void NoteOutcome(const Applicant& applicant, const absl::Status& outcome);

  Ledger& ledger_;
  const FrontEnd& front_end_;
  const Allocator& allocator_;
  PodFinder& finder_;
  const LiveConfig& config_;

  mutable Mutex mutex_;
  std::map<std::string, WaitingPod> waiting_ ABSL_GUARDED_BY(mutex_);  // By pod UID.
};

}  // namespace accelslice
