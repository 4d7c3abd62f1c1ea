// Prepares and unprepares claims. Both may be repeated, also after a crash. The kubelet takes over
// a minute to repeat a call that failed, so a claim waits inside the call for whatever may pass.
// Thread-safe, and a claim that waits holds up no other.
#pragma once

#include <condition_variable>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "daemon/dra/claim_processes.h"
#include "daemon/dra/waiting_claims.h"
#include "daemon/kube/resource_api.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class ClaimPreparer {
 public:
  // Waits for about so long. False if the call must answer now instead.
  using Pause = std::function<bool(Duration)>;

  ClaimPreparer(std::string node_name, Ledger& ledger, ResourceApi& api, ClusterCache& cache,
                ClaimProcesses& processes, WaitingClaims& waiting);

  // Each has one result for each claim, in their order.

  std::vector<absl::StatusOr<AllocationRequest>> Prepare(std::span<const ObjectReference> claims,
                                                         const Pause& pause);
  // Needs only the UIDs. A claim stays prepared while one of its pods has processes.
  std::vector<absl::Status> Unprepare(std::span<const ObjectReference> claims, const Pause& pause);

 private:
  // Pods that share a claim can ask for it at once, and must get the same answer.
  class ClaimLock;

  // `read` keeps the claim between the tries of one call.
  absl::StatusOr<AllocationRequest> TryPrepare(const ObjectReference& claim,
                                               std::optional<ClaimObject>& read);
  absl::StatusOr<AllocationRequest> ChooseRequest(const ObjectReference& claim,
                                                  std::optional<ClaimObject>& read);
  absl::StatusOr<ClaimObject> GetAllocatedClaim(const ObjectReference& claim);
  absl::Status CheckPods(const ObjectReference& claim, const std::optional<ClaimObject>& read);
  absl::Status TryUnprepare(const std::string& claim_uid);

  const std::string node_name_;
  Ledger& ledger_;
  ResourceApi& api_;
  ClusterCache& cache_;
  ClaimProcesses& processes_;
  WaitingClaims& waiting_;

  Mutex mutex_;
  std::condition_variable_any unlocked_;
  std::set<std::string> locked_ ABSL_GUARDED_BY(mutex_);  // By UID.
};

}  // namespace accelslice
