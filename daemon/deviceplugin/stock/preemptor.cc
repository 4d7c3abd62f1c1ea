#include "daemon/deviceplugin/stock/preemptor.h"

#include <algorithm>

#include "daemon/base/log.h"
#include "daemon/deviceplugin/stock/victims.h"
#include "daemon/kube/cluster_cache.h"
#include "daemon/ledger/placement.h"
#include "hal/status.h"

namespace accelslice {

Preemptor::Preemptor(Loop& loop, Api& api, const Ledger& ledger, WaitingPods& waiting,
                     Problems& problems, const LiveConfig& config)
    : api_(api),
      ledger_(ledger),
      waiting_(waiting),
      problems_(problems),
      config_(config),
      task_(loop.Add({.name = "preempting pods", .may_block = true},
                     std::bind_front(&Preemptor::RunOnce, this))) {}

TimePoint Preemptor::RunOnce(TimePoint now) {
  std::set<std::string> preempting;
  const absl::Status status =
      config_.Get()->preempt_for_priority ? MakeRoom(preempting) : absl::OkStatus();
  waiting_.SetPreempting(preempting);
  // A victim that changed while it was being evicted is looked at again.
  problems_.Report("preempting pods", absl::IsAborted(status) ? absl::OkStatus() : status);
  return now + std::chrono::seconds(2);
}

absl::Status Preemptor::MakeRoom(std::set<std::string>& preempting) {
  const std::shared_ptr<const Snapshot> now = ledger_.snapshot();
  std::vector<WaitingPod> waiting = waiting_.List();
  std::erase_if(waiting, [&](const WaitingPod& each) {
    return !each.request || each.leaving || CanNeverStart(each) ||
           now->RoomOf(each.pod.uid) != nullptr;
  });
  if (waiting.empty()) return absl::OkStatus();

  // Not from a cache, which may not show yet that earlier victims are ending.
  ASSIGN_OR_RETURN(ObjectList<PodObject> list, api_.pods().List());
  const Pods pods = ByKubeletUid(std::move(list.items));
  const auto is_ending = [&](const std::string& uid) {
    const auto found = pods.find(uid);
    return found == pods.end() || found->second.deleting || found->second.finished;
  };
  std::erase_if(waiting, [&](const WaitingPod& each) { return is_ending(each.pod.uid); });
  std::ranges::sort(waiting, {}, [&](const WaitingPod& each) {
    const PodObject& object = pods.at(each.pod.uid);
    return std::pair(-int64_t{object.priority}, object.created);
  });

  // Each pod in turn is placed on the node as it will be.
  Snapshot future =
      now->Without([&](const Grant& grant) { return is_ending(grant.request.owner.uid); });
  for (const WaitingPod& each : waiting) {
    if (!task_.Continue()) break;
    const PodObject& object = pods.at(each.pod.uid);
    std::set<std::string> victims;
    if (object.may_preempt && !Place(future, *each.request).ok()) {
      ASSIGN_OR_RETURN(victims, FindVictims(future, *each.request, pods));
      future = WithoutOwners(future, victims);
    }
    const absl::StatusOr<Grant> grant = Place(future, *each.request);
    if (!grant.ok()) continue;
    auto reserved = std::make_shared<Grants>(*future.reserved_grants);
    reserved->emplace(each.pod.uid, std::make_shared<Grant>(*grant));
    future.reserved_grants = std::move(reserved);

    preempting.insert(each.pod.uid);
    if (!victims.empty()) waiting_.SetPreempting(preempting);
    for (const std::string& uid : victims) RETURN_IF_ERROR(Evict(pods.at(uid), object));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::set<std::string>> Preemptor::FindVictims(const Snapshot& snapshot,
                                                             const AllocationRequest& request,
                                                             const Pods& pods) {
  std::map<std::string, int> candidates;
  for (const auto& [uid, object] : pods) {
    if (object.priority < pods.at(request.owner.uid).priority && object.static_uid.empty())
      candidates[uid] = object.priority;
  }
  while (task_.Continue()) {
    std::set<std::string> victims = ChooseVictims(snapshot, request, candidates);
    const size_t before = candidates.size();
    for (const std::string& uid : victims) {
      const absl::Status allowed = api_.CheckEviction(pods.at(uid));
      if (absl::IsResourceExhausted(allowed)) {
        candidates.erase(uid);
      } else {
        RETURN_IF_ERROR(Annotate(allowed, pods.at(uid).pod.Describe()));
      }
    }
    if (candidates.size() == before) return victims;
  }
  return std::set<std::string>();
}

absl::Status Preemptor::Evict(const PodObject& victim, const PodObject& preemptor) {
  RETURN_IF_ERROR(Annotate(api_.Evict(victim), victim.pod.Describe()));
  // The event may be read in another namespace, so it does not name the preemptor.
  const std::string message =
      absl::StrCat("evicted to make room on its device for a pod of priority ", preemptor.priority);
  Log(LogLevel::kWarning, "pod ", victim.pod.Describe(), " ", message, ": ",
      preemptor.pod.Describe());
  return api_.RecordWarning(victim.pod, "PreemptedOnDevice", message);
}

}  // namespace accelslice
