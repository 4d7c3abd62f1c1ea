#include "daemon/deviceplugin/stock/preemptor.h"

#include <algorithm>

#include "daemon/base/log.h"
#include "daemon/deviceplugin/stock/victims.h"
#include "daemon/ledger/placement.h"
#include "hal/status.h"

namespace accelslice {

namespace {

constexpr std::chrono::seconds kPeriod{2};
constexpr std::chrono::seconds kExemption{20};

}  // namespace

Preemptor::Preemptor(Loop& loop, Api& api, WatchedPods watched_pods, const Ledger& ledger,
                     WaitingPods& waiting, Problems& problems, const LiveConfig& config)
    : api_(api),
      watched_pods_(std::move(watched_pods)),
      ledger_(ledger),
      waiting_(waiting),
      problems_(problems),
      config_(config),
      task_(loop.Add({.name = "preempting pods", .may_block = true},
                     std::bind_front(&Preemptor::RunOnce, this))) {}

TimePoint Preemptor::RunOnce(TimePoint now) {
  std::erase_if(exempt_, [&](const auto& entry) { return now >= entry.second.until; });
  absl::Status status;
  if (config_.Get()->preempt_for_priority) {
    status = MakeRoom(now);
  } else {
    for (const WaitingPod& each : waiting_.List()) waiting_.Nominate(each.pod.uid, {});
  }
  // Neither a victim that changed while it was being evicted nor a disruption budget is a problem.
  if (absl::IsAborted(status)) status = absl::OkStatus();
  for (const auto& [uid, exemption] : exempt_) {
    if (!absl::IsResourceExhausted(exemption.cause)) status.Update(exemption.cause);
  }
  problems_.Report("preempting pods", status);
  return now + kPeriod;
}

absl::Status Preemptor::MakeRoom(TimePoint now) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  std::erase_if(evicted_, [&](const std::string& uid) { return snapshot->RoomOf(uid) == nullptr; });
  std::vector<WaitingPod> waiting = waiting_.List();
  std::erase_if(waiting, [&](const WaitingPod& each) {
    return !each.request || each.leaving || CanNeverStart(each) ||
           snapshot->RoomOf(each.pod.uid) != nullptr;
  });
  if (waiting.empty()) return absl::OkStatus();

  const PodsByUid pods = watched_pods_();
  if (pods.empty()) return absl::UnavailableError("the node's pods cannot be watched");
  std::erase_if(waiting, [&](const WaitingPod& each) { return IsEnding(pods, each.pod.uid); });
  std::ranges::sort(waiting, {}, [&](const WaitingPod& each) {
    const PodObject& object = pods.at(each.pod.uid);
    return std::pair(-int64_t{object.priority}, object.created);
  });
  Turn turn;
  for (const WaitingPod& each : waiting) turn.overtaken.insert(each.pod.uid);

  // Each pod in turn is placed on the node as it will be.
  Snapshot future = snapshot->WithoutPods(
      [&](const Grant& grant) { return IsEnding(pods, grant.request.owner.uid); });
  for (const WaitingPod& each : waiting) {
    if (!task_.Continue()) break;
    const PodObject& object = pods.at(each.pod.uid);
    turn.overtaken.erase(each.pod.uid);
    std::set<std::string> victims;
    if (object.may_preempt && !Place(future, *each.request, turn).ok()) {
      ASSIGN_OR_RETURN(victims, FindVictims(future, *each.request, turn, pods, now));
      future = WithoutOwners(future, victims);
    }
    std::set<DeviceId> devices;
    if (const absl::StatusOr<Grant> grant = Place(future, *each.request, turn); grant.ok()) {
      for (const auto& [id, address] : grant->addresses) devices.insert(id);
      auto reserved = std::make_shared<Grants>(*future.reserved_grants);
      reserved->emplace(each.pod.uid, std::make_shared<Grant>(*grant));
      future.reserved_grants = std::move(reserved);
    }
    waiting_.Nominate(each.pod.uid, std::move(devices));
    for (const std::string& uid : victims) RETURN_IF_ERROR(Evict(pods.at(uid), object));
  }
  return absl::OkStatus();
}

bool Preemptor::IsEnding(const PodsByUid& pods, const std::string& uid) const {
  const auto found = pods.find(uid);
  return found == pods.end() || found->second.deleting || found->second.finished ||
         evicted_.contains(uid);
}

absl::StatusOr<std::set<std::string>> Preemptor::FindVictims(const Snapshot& snapshot,
                                                             const AllocationRequest& request,
                                                             const Turn& turn,
                                                             const PodsByUid& pods, TimePoint now) {
  std::map<std::string, int> candidates;
  for (const auto& [uid, object] : pods) {
    if (object.priority < pods.at(request.owner.uid).priority && object.static_uid.empty() &&
        !exempt_.contains(uid))
      candidates[uid] = object.priority;
  }
  while (task_.Continue()) {
    std::set<std::string> victims = ChooseVictims(snapshot, request, turn, candidates);
    const size_t before = candidates.size();
    for (const std::string& uid : victims) {
      const absl::Status allowed =
          Annotate(api_.CheckEviction(pods.at(uid)), pods.at(uid).pod.Describe());
      if (allowed.ok()) continue;
      if (absl::IsUnavailable(allowed) || absl::IsAborted(allowed)) return allowed;
      exempt_[uid] = {now + kExemption, allowed};
      candidates.erase(uid);
    }
    if (candidates.size() == before) return victims;
  }
  return std::set<std::string>();
}

absl::Status Preemptor::Evict(const PodObject& victim, const PodObject& preemptor) {
  RETURN_IF_ERROR(Annotate(api_.Evict(victim), victim.pod.Describe()));
  evicted_.insert(victim.pod.uid);
  ++evictions_;
  // The event may be read in another namespace, so it does not name the preemptor.
  const std::string message =
      absl::StrCat("evicted to make room on its device for a pod of priority ", preemptor.priority);
  Log(LogLevel::kWarning, "pod ", victim.pod.Describe(), " ", message, ": ",
      preemptor.pod.Describe());
  return api_.RecordEvent({victim.pod, kEventReason, message});
}

}  // namespace accelslice
