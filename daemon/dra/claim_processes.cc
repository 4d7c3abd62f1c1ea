#include "daemon/dra/claim_processes.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "daemon/dra/claim_request.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// A pod names a claim by its name, which a later claim may have taken.
bool Uses(const Snapshot& snapshot, const PodObject& pod, const ObjectReference& claim) {
  if (!pod.Uses(claim)) return false;
  return std::ranges::none_of(snapshot.records->grants, [&](const auto& entry) {
    const AllocationRequest& other = entry.second->request;
    return other.owner.name == claim.name && other.owner.uid != claim.uid &&
           FirstPodsOf(other).contains(pod.pod.uid);
  });
}

// Such a pod can have no claim, and its UID is a hash that the API server does not know.
bool IsStatic(const std::string& pod_uid) { return !absl::StrContains(pod_uid, '-'); }

absl::Status StillRuns(const std::string& uid, const PodsByUid& pods) {
  return absl::UnavailableError(absl::StrCat(
      pods.contains(uid) ? "pod " + pods.at(uid).pod.Describe() : "the pod with UID " + uid,
      " still has processes"));
}

}  // namespace

void ClaimProcesses::Remember(const Snapshot& snapshot, const PodsByUid& pods) {
  const MutexLock lock(mutex_);
  std::erase_if(pods_by_claim_, [&](const auto& entry) { return !snapshot.GrantOf(entry.first); });
  std::set<std::string> deleted;
  for (const auto& [claim_uid, grant] : snapshot.GrantsOf(FrontEnd::kDra)) {
    std::set<std::string>& users = pods_by_claim_[claim_uid];
    for (const auto& [uid, pod] : pods) {
      if (Uses(snapshot, pod, grant->request.owner)) users.insert(uid);
    }
    for (const std::string& uid : users) {
      if (!pods.contains(uid)) deleted.insert(uid);
    }
  }
  if (deleted.empty()) return;
  for (const auto& [uid, cgroup] : cgroups_.Idle(deleted).value_or(IdlePods())) {
    for (auto& [claim_uid, users] : pods_by_claim_) users.erase(uid);
  }
}

absl::Status ClaimProcesses::CheckKnownPodsIdle(const Snapshot& snapshot, const Grant& claim) {
  const ObjectReference& owner = claim.request.owner;
  const PodsByUid pods = cache_.WatchedPods();
  std::set<std::string> users = FirstPodsOf(claim.request);
  for (const auto& [uid, pod] : pods) {
    if (Uses(snapshot, pod, owner)) users.insert(uid);
  }
  const MutexLock lock(mutex_);
  users.insert(pods_by_claim_[owner.uid].begin(), pods_by_claim_[owner.uid].end());
  ASSIGN_OR_RETURN(const IdlePods idle, cgroups_.Idle(users));
  for (const std::string& uid : users) {
    if (!idle.contains(uid)) return StillRuns(uid, pods);
  }
  return absl::OkStatus();
}

absl::Status ClaimProcesses::CheckAllPodsIdle(const Snapshot& snapshot, const Grant& claim) {
  std::set<std::string> busy;
  {
    const MutexLock lock(mutex_);
    ASSIGN_OR_RETURN(busy, cgroups_.Busy());
  }
  std::erase_if(busy, IsStatic);
  ASSIGN_OR_RETURN(const PodsByUid pods, cache_.FindPods(busy));
  for (const std::string& uid : busy) {
    if (!pods.contains(uid) || Uses(snapshot, pods.at(uid), claim.request.owner))
      return StillRuns(uid, pods);
  }
  return absl::OkStatus();
}

}  // namespace accelslice
