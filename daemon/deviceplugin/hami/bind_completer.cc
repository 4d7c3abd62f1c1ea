#include "daemon/deviceplugin/hami/bind_completer.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "daemon/deviceplugin/hami/pod_choices.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// Volcano keeps its lock when it gives a binding up. No binding takes this long.
constexpr auto kAbandoned = std::chrono::seconds(30);

std::string ValueOf(const Annotations& annotations, const std::string& key) {
  const auto found = annotations.find(key);
  return found == annotations.end() ? "" : found->second;
}

bool Asks(const PodObject& pod, const std::string& resource) {
  return std::ranges::any_of(pod.containers, [&](const PodObject::Container& container) {
    return container.limits.contains(resource) && container.limits.at(resource) > 0;
  });
}

bool AsksForAny(const PodObject& pod, const HamiPools& pools) {
  return std::ranges::any_of(pools, [&](const auto& entry) { return Asks(pod, entry.first); });
}

// OK if the pod is admitted with a valid choice, and kUnavailable if it is not admitted yet.
absl::Status Outcome(const PodObject& pod, const HamiPools& pools, const Checkpoint& checkpoint) {
  const auto recorded = checkpoint.find(pod.pod.uid);
  if (recorded == checkpoint.end()) return absl::UnavailableError("it is not admitted yet");
  AllocationRequest request;
  for (const auto& [resource, pool] : pools) {
    if (!Asks(pod, resource)) continue;
    std::vector<Assignment> assignments = recorded->second;
    std::erase_if(assignments,
                  [&name = resource](const Assignment& each) { return each.resource != name; });
    RETURN_IF_ERROR(AddChosen(pod, pool, assignments, request));
  }
  return absl::OkStatus();
}

// Volcano's lock names nobody, but was taken before the pod's bind time was written.
bool Owns(const PodObject& pod, const NodeLock& lock) {
  if (!lock.pod.empty()) return lock.name_space == pod.pod.name_space && lock.pod == pod.pod.name;
  int64_t bound = 0;
  return ValueOf(pod.annotations, kBindPhaseKey) == "allocating" &&
         absl::SimpleAtoi(ValueOf(pod.annotations, kBindTimeKey), &bound) &&
         lock.time - absl::Seconds(2) < absl::FromUnixSeconds(bound);
}

}  // namespace

absl::Status BindCompleter::CompleteNewBindings(const HamiPools& pools,
                                                const Checkpoint& checkpoint) {
  std::erase_if(completed_, [&](const std::string& uid) { return !checkpoint.contains(uid); });
  std::set<std::string> fresh;
  for (const auto& [uid, assignments] : checkpoint) {
    for (const Assignment& assignment : assignments) {
      if (pools.contains(assignment.resource) && !completed_.contains(uid)) fresh.insert(uid);
    }
  }
  if (fresh.empty()) return absl::OkStatus();

  ASSIGN_OR_RETURN(const auto pods, cache_.FindPods(fresh));
  absl::Status first_failure;
  for (const auto& [uid, pod] : pods) {
    // A restart finds every old pod. A lock that still names one is left to ClearStaleLock.
    if (ValueOf(pod.annotations, kBindPhaseKey) != "allocating") continue;
    fresh.erase(uid);
    first_failure.Update(Complete(pools, checkpoint, pod));
  }
  completed_.merge(fresh);  // These are gone, or were completed before.
  return first_failure;
}

absl::Status BindCompleter::ClearStaleLock(const HamiPools& pools, const Checkpoint& checkpoint,
                                           TimePoint now) {
  ASSIGN_OR_RETURN(const NodeObject node, cache_.GetNode());
  const std::string text = ValueOf(node.annotations, kLockKey);
  if (std::exchange(watched_lock_, text) != text) watched_since_ = now;
  if (text.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const NodeLock lock, Annotate(ParseLock(text), kLockKey));
  const auto same = [&](const NodeLock& current) { return current == lock; };

  if (lock.pod.empty()) return now - watched_since_ < kAbandoned ? absl::OkStatus() : Unlock(same);
  const absl::StatusOr<PodObject> owner = api_.GetPod(lock.name_space, lock.pod);
  if (absl::IsNotFound(owner.status())) return Unlock(same);
  RETURN_IF_ERROR(owner.status());
  // Another plugin answers for a pod that asks for none of our devices.
  return AsksForAny(*owner, pools) ? Complete(pools, checkpoint, *owner) : absl::OkStatus();
}

absl::Status BindCompleter::Complete(const HamiPools& pools, const Checkpoint& checkpoint,
                                     const PodObject& pod) {
  const absl::Status outcome = Outcome(pod, pools, checkpoint);
  if (absl::IsUnavailable(outcome) && !pod.finished && !pod.deleting) return absl::OkStatus();

  // The lock goes first: were the phase changed and the daemon killed, nothing would show whose
  // lock Volcano's is.
  RETURN_IF_ERROR(Unlock([&](const NodeLock& lock) { return Owns(pod, lock); }));
  if (ValueOf(pod.annotations, kBindPhaseKey) == "allocating") {
    AnnotationPatch patch = {{kBindPhaseKey, outcome.ok() ? "success" : "failed"}};
    for (const auto& [resource, pool] : pools) {
      const std::string& key = pool.kind().pending_key;
      const std::string pending = ValueOf(pod.annotations, key);
      if (outcome.ok() && !pending.empty())
        patch[key] = std::string(std::ranges::count(pending, ';'), ';');
    }
    const absl::Status patched = api_.PatchPod(pod.pod, patch);
    if (!absl::IsNotFound(patched)) RETURN_IF_ERROR(patched);
  }
  completed_.insert(pod.pod.uid);
  return absl::OkStatus();
}

absl::Status BindCompleter::Unlock(const std::function<bool(const NodeLock&)>& ours) {
  constexpr int kAttempts = 5;
  absl::Status status;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    ASSIGN_OR_RETURN(const NodeObject node, api_.GetNode());
    const absl::StatusOr<NodeLock> lock = ParseLock(ValueOf(node.annotations, kLockKey));
    if (!lock.ok() || !ours(*lock)) return absl::OkStatus();
    // The resource version keeps this from removing a lock that another pod has taken since.
    status = api_.PatchNode({{kLockKey, std::nullopt}}, node.resource_version);
    if (!absl::IsAborted(status)) break;
  }
  return status;
}

}  // namespace accelslice
