#include "daemon/dra/claim_garbage_collector.h"

#include <algorithm>

#include "daemon/dra/claim_request.h"
#include "hal/status.h"

namespace accelslice {

ClaimGarbageCollector::ClaimGarbageCollector(Loop& loop, std::string node_name, Ledger& ledger,
                                             ResourceApi& api, ClusterCache& cache,
                                             ClaimProcesses& processes, Problems& problems)
    : node_name_(std::move(node_name)),
      ledger_(ledger),
      api_(api),
      cache_(cache),
      processes_(processes),
      problems_(problems),
      task_(loop.Add({.name = "releasing abandoned claims",
                      .may_block = true,
                      .wake_delay = std::chrono::milliseconds(100)},
                     std::bind_front(&ClaimGarbageCollector::RunOnce, this))) {}

TimePoint ClaimGarbageCollector::RunOnce(TimePoint now) {
  if (!cache_.watches_pods()) return kNever;
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const PodsByUid pods = cache_.WatchedPods();
  processes_.Remember(*snapshot, pods);

  const Grants grants = snapshot->GrantsOf(FrontEnd::kDra);
  std::erase_if(claims_, [&](const auto& entry) { return !grants.contains(entry.first); });
  TimePoint next = kNever;
  absl::Status first_problem;
  for (const auto& [uid, grant] : grants) {
    HeldClaim& held = claims_[uid];
    if (held.grant != grant) held = {grant, FirstPodsOf(grant->request)};
    if (IsAnyUnfinished(held.pods, pods)) {
      held.due = kNever;
    } else if (held.due == kNever) {
      held.due = now + kPeriod;
    } else if (now >= held.due && task_.Continue()) {
      held.due = now + kPeriod;
      held.problem = Annotate(ReleaseIfUnused(*snapshot, held, now),
                              "claim " + grant->request.owner.Describe());
    }
    next = std::min(next, held.due);
    first_problem.Update(held.problem);
  }
  problems_.Report("DRA: releasing abandoned claims", first_problem);
  return next;
}

absl::Status ClaimGarbageCollector::ReleaseIfUnused(const Snapshot& snapshot, HeldClaim& held,
                                                    TimePoint now) {
  const AllocationRequest& request = held.grant->request;
  const absl::StatusOr<ClaimObject> claim =
      api_.GetClaim(request.owner.name_space, request.owner.name);
  if (!absl::IsNotFound(claim.status())) RETURN_IF_ERROR(claim.status());
  const bool exists = claim.ok() && claim->claim.uid == request.owner.uid;
  const bool reserved_here =
      exists && !claim->pods.empty() &&
      std::ranges::count(claim->results, node_name_, &AllocationResult::pool) > 0;
  held.unreserved_since = reserved_here ? kNever : std::min(held.unreserved_since, now);
  if (!reserved_here) {
    if (exists && now < held.unreserved_since + kPatienceWhileItExists) return absl::OkStatus();
    RETURN_IF_ERROR(processes_.CheckAllPodsIdle(snapshot, *held.grant));
    return ledger_.Release(request.owner.uid, snapshot.generation);
  }
  held.pods.clear();
  for (const ObjectReference& pod : claim->pods) held.pods.insert(pod.uid);
  if (IsSameAllocation(request, *claim)) return absl::OkStatus();
  // This follows a forced delete, if a new pod takes the claim before the old one has ended.
  return absl::FailedPreconditionError(
      "it was allocated again while the kubelet had it prepared, so its pods have the earlier "
      "devices; delete them");
}

}  // namespace accelslice
