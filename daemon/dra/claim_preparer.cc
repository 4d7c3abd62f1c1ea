#include "daemon/dra/claim_preparer.h"

#include <algorithm>
#include <numeric>

#include "daemon/base/log.h"
#include "daemon/dra/claim_request.h"
#include "daemon/dra/container_claims.h"
#include "daemon/ledger/refusal.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr std::chrono::milliseconds kShortestPause{10};
constexpr std::chrono::milliseconds kLongestPause{500};

// Room comes free, and a device, a driver or the API server returns.
bool MayPass(const absl::Status& status) {
  return RefusalOf(status) == Refusal::kNoRoom || absl::IsUnavailable(status) ||
         absl::IsNotFound(status);
}

// Tries each of `count` claims in turn, and then again those whose failure may pass.
void TryUntilSettled(size_t count, const ClaimPreparer::Pause& pause,
                     absl::FunctionRef<absl::Status(size_t)> attempt) {
  std::vector<size_t> open(count);
  std::iota(open.begin(), open.end(), 0);
  for (Duration length = kShortestPause;; length = std::min<Duration>(2 * length, kLongestPause)) {
    std::erase_if(open, [&](size_t index) { return !MayPass(attempt(index)); });
    if (open.empty() || !pause(length)) return;
  }
}

}  // namespace

class ClaimPreparer::ClaimLock {
 public:
  ClaimLock(ClaimPreparer& owner, std::string uid) : owner_(owner), uid_(std::move(uid)) {
    const MutexLock lock(owner_.mutex_);
    while (!owner_.locked_.insert(uid_).second) owner_.unlocked_.wait(owner_.mutex_);
  }
  ~ClaimLock() {
    const MutexLock lock(owner_.mutex_);
    owner_.locked_.erase(uid_);
    owner_.unlocked_.notify_all();
  }

 private:
  ClaimPreparer& owner_;
  const std::string uid_;
};

ClaimPreparer::ClaimPreparer(std::string node_name, Ledger& ledger, ResourceApi& api,
                             ClusterCache& cache, ClaimProcesses& processes, WaitingClaims& waiting)
    : node_name_(std::move(node_name)),
      ledger_(ledger),
      api_(api),
      cache_(cache),
      processes_(processes),
      waiting_(waiting) {}

std::vector<absl::StatusOr<AllocationRequest>> ClaimPreparer::Prepare(
    std::span<const ObjectReference> claims, const Pause& pause) {
  std::vector<absl::StatusOr<AllocationRequest>> results(claims.size());
  std::vector<std::optional<ClaimObject>> read(claims.size());
  TryUntilSettled(claims.size(), pause, [&](size_t i) {
    results[i] = TryPrepare(claims[i], read[i]);
    if (results[i].ok()) {
      waiting_.Forget(claims[i].uid);
    } else {
      waiting_.NoteRefusal(claims[i], results[i].status());
    }
    return results[i].status();
  });
  return results;
}

std::vector<absl::Status> ClaimPreparer::Unprepare(std::span<const ObjectReference> claims,
                                                   const Pause& pause) {
  std::vector<absl::Status> results(claims.size());
  TryUntilSettled(claims.size(), pause,
                  [&](size_t i) { return results[i] = TryUnprepare(claims[i].uid); });
  // The kubelet kills a pod's stray processes only after this has succeeded, so waiting for them
  // could last for ever. The grant stays, and ClaimGarbageCollector releases it once they are gone.
  for (size_t i = 0; i < claims.size(); ++i) {
    if (!absl::IsUnavailable(results[i])) continue;
    Log(LogLevel::kWarning, "claim ", claims[i].Describe(),
        " keeps its devices for now: ", results[i].message());
    results[i] = absl::OkStatus();
  }
  return results;
}

absl::StatusOr<AllocationRequest> ClaimPreparer::TryPrepare(const ObjectReference& claim,
                                                            std::optional<ClaimObject>& read) {
  const ClaimLock lock(*this, claim.uid);
  ASSIGN_OR_RETURN(AllocationRequest request, ChooseRequest(claim, read));
  RETURN_IF_ERROR(ledger_.Prepare(request));
  // A claim that is refused here keeps its grant. The scheduler has booked that room for it anyway,
  // and the kubelet unprepares it when the pod is deleted.
  RETURN_IF_ERROR(CheckPods(claim, read));
  return request;
}

absl::StatusOr<AllocationRequest> ClaimPreparer::ChooseRequest(const ObjectReference& claim,
                                                               std::optional<ClaimObject>& read) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const Grant* held = snapshot->GrantOf(claim.uid);
  if (held == nullptr) {
    if (!read) {
      ASSIGN_OR_RETURN(read, GetAllocatedClaim(claim));
    }
    return NewClaimRequest(*snapshot, *read);
  }
  if (held->request.front_end != FrontEnd::kDra)
    return absl::InvalidArgumentError(claim.uid + " is the UID of a pod, not of a claim");
  if (read ? IsSameAllocation(held->request, *read)
           : IsAnyUnfinished(FirstPodsOf(held->request), cache_.WatchedPods()))
    return held->request;

  // A claim keeps its UID when it is allocated again, and the kubelet may have lost the unprepare
  // in between. An outage must not keep a pod from what it has, though.
  absl::StatusOr<ClaimObject> now = GetAllocatedClaim(claim);
  if (absl::IsUnavailable(now.status())) return held->request;
  ASSIGN_OR_RETURN(read, std::move(now));
  if (IsSameAllocation(held->request, *read)) return held->request;
  RETURN_IF_ERROR(Annotate(processes_.CheckAllPodsIdle(*snapshot, *held),
                           "the claim's earlier allocation may be in use"));
  RETURN_IF_ERROR(ledger_.Release(claim.uid, snapshot->generation));
  return NewClaimRequest(*ledger_.snapshot(), *read);
}

absl::StatusOr<ClaimObject> ClaimPreparer::GetAllocatedClaim(const ObjectReference& claim) {
  absl::StatusOr<ClaimObject> got = api_.GetClaim(claim.name_space, claim.name);
  if (absl::IsInvalidArgument(got.status())) return got;
  if (absl::IsNotFound(got.status()) || (got.ok() && got->claim.uid != claim.uid))
    return absl::FailedPreconditionError(
        absl::StrCat("the claim with UID ", claim.uid, " has been deleted"));
  // Even a refusal may pass, since an API server that is starting refuses everyone.
  if (!got.ok())
    return absl::UnavailableError(absl::StrCat("cannot read the claim: ", got.status().message()));
  if (got->results.empty() ||
      std::ranges::count(got->results, node_name_, &AllocationResult::pool) <
          std::ssize(got->results)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the claim is not allocated to devices of ", kDraDriver, " on ", node_name_));
  }
  return got;
}

// The kubelet does not say for which pod it asks. So a claim is refused only if none of its pods
// can use it, and the specs' own hook stops the containers that get past this.
absl::Status ClaimPreparer::CheckPods(const ObjectReference& claim,
                                      const std::optional<ClaimObject>& read) {
  PodsByUid pods;
  if (read) {
    for (const ObjectReference& pod : read->pods) {
      if (absl::StatusOr<PodObject> found = cache_.FindPod(pod); found.ok())
        pods[pod.uid] = *std::move(found);
    }
  }
  if (pods.empty()) pods = cache_.WatchedPods();
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const Grant* grant = snapshot->GrantOf(claim.uid);
  if (grant == nullptr) return absl::UnavailableError("the claim has just been released");
  absl::Status refusal;
  for (const auto& [uid, pod] : pods) {
    if (pod.finished || !pod.Uses(claim)) continue;
    refusal = CheckContainers(*snapshot, *grant, pod);
    if (refusal.ok()) break;
  }
  return refusal;
}

absl::Status ClaimPreparer::TryUnprepare(const std::string& claim_uid) {
  const ClaimLock lock(*this, claim_uid);
  waiting_.Forget(claim_uid);
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const Grant* held = snapshot->GrantOf(claim_uid);
  if (held == nullptr || held->request.front_end != FrontEnd::kDra) return absl::OkStatus();
  RETURN_IF_ERROR(processes_.CheckKnownPodsIdle(*snapshot, *held));
  return ledger_.Release(claim_uid, snapshot->generation);
}

}  // namespace accelslice
