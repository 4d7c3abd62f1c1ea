#include "daemon/deviceplugin/stock/evictor.h"

#include <algorithm>
#include <set>

#include "absl/time/time.h"
#include "daemon/base/log.h"
#include "daemon/ledger/placement.h"
#include "daemon/ledger/refusal.h"
#include "hal/status.h"

namespace accelslice {

Evictor::Evictor(Loop& loop, Api& api, ClusterCache& cache, const Ledger& ledger,
                 WaitingPods& waiting, DeviceListPublisher& publisher,
                 UnplaceableRequests& unplaceable, Problems& problems, const LiveConfig& config)
    : api_(api),
      cache_(cache),
      ledger_(ledger),
      waiting_(waiting),
      publisher_(publisher),
      unplaceable_(unplaceable),
      problems_(problems),
      config_(config),
      task_(loop.Add({.name = "evicting stuck pods", .may_block = true},
                     std::bind_front(&Evictor::RunOnce, this))) {}

TimePoint Evictor::RunOnce(TimePoint now) {
  if (unplaceable_.Expire(now)) publisher_.Republish();
  problems_.Report("evicting stuck pods", EvictStuckPods(now));
  return now + std::chrono::seconds(2);
}

absl::Status Evictor::EvictStuckPods(TimePoint now) {
  const std::shared_ptr<const Config> config = config_.Get();
  if (!config->evict_stuck_pods) return absl::OkStatus();
  cache_.WatchPods();
  const std::vector<WaitingPod> pods = waiting_.List();
  std::set<std::string> present;
  for (const WaitingPod& waiting : pods) present.insert(waiting.pod.uid);
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  for (const auto& [id, uid] : snapshot->reservations.allocated) present.insert(uid);
  std::erase_if(phases_, [&](const auto& entry) { return !present.contains(entry.first); });
  // Asked first: a replacement must find the node's lowered amounts, or it comes straight back.
  const bool scheduler_knows = publisher_.settled();
  absl::Status first_failure;
  for (const WaitingPod& waiting : pods) {
    if (!task_.Continue()) break;
    if (now < waiting.steady_since + config->evict_after) continue;
    const absl::Status status = SyncPod(waiting, scheduler_knows, now);
    if (!absl::IsNotFound(status)) first_failure.Update(Annotate(status, waiting.pod.Describe()));
  }
  return first_failure;
}

absl::Status Evictor::SyncPod(const WaitingPod& waiting, bool scheduler_knows, TimePoint now) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const auto phase = phases_.find(waiting.pod.uid);
  if (phase != phases_.end() && phase->second != Phase::kMarked) return absl::OkStatus();
  if (!waiting.request || !waiting.nominated.empty() || snapshot->RoomOf(waiting.pod.uid))
    return absl::OkStatus();
  const absl::Status cause = Place(*snapshot, *waiting.request).status();
  if (!LacksRoom(cause)) return absl::OkStatus();
  // A device that drains for a pod which is itself evicted is about to take slices again.
  Snapshot soon = *snapshot;
  std::erase_if(soon.reservations.allocated, [&](const auto& entry) {
    const auto other = phases_.find(entry.second);
    return other != phases_.end() && other != phase && other->second != Phase::kSpared;
  });
  if (Place(soon, *waiting.request).ok()) return absl::OkStatus();

  ASSIGN_OR_RETURN(const PodObject object, cache_.FindPod(waiting.pod));
  bool evictable = object.pending && !object.deleting;
  if (evictable && phase == phases_.end()) {
    ASSIGN_OR_RETURN(evictable, IsReplacedAtNoCost(object));
  }
  if (!evictable) {
    phases_[waiting.pod.uid] = Phase::kSpared;
    return absl::OkStatus();
  }
  // The scheduler would preempt more pods for its replacement, without regard to devices or
  // budgets.
  if (!CanNeverStart(waiting) && OutranksAHolder(object, *waiting.request, *snapshot))
    return absl::OkStatus();
  // Added in every round, since a disruption budget can put the eviction off for long.
  unplaceable_.Add(*waiting.request, now);
  if (phase == phases_.end()) {
    phases_[waiting.pod.uid] = Phase::kMarked;
    waiting_.MarkLeaving(waiting.pod.uid);
    return absl::OkStatus();
  }
  return scheduler_knows ? Evict(object, cause) : absl::OkStatus();
}

bool Evictor::OutranksAHolder(const PodObject& object, const AllocationRequest& request,
                              const Snapshot& snapshot) const {
  return object.may_preempt && std::ranges::any_of(cache_.WatchedPods(), [&](const auto& entry) {
           const Grant* held = snapshot.RoomOf(entry.first);
           return held != nullptr && entry.second.priority < object.priority &&
                  std::ranges::find_first_of(
                      request.containers, held->request.containers, {}, &ContainerRequest::resource,
                      &ContainerRequest::resource) != request.containers.end();
         });
}

absl::StatusOr<bool> Evictor::IsReplacedAtNoCost(const PodObject& object) {
  if (object.job.empty()) return object.has_controller && !object.runs_to_completion;
  const absl::StatusOr<bool> ignores = api_.JobIgnoresEviction(object);
  if (absl::IsPermissionDenied(ignores.status()) || absl::IsNotFound(ignores.status()))
    return false;
  return ignores;
}

absl::Status Evictor::Evict(const PodObject& object, const absl::Status& cause) {
  // Room may have come since the pod was looked at, and the pod may be running.
  if (!waiting_.BeginEviction(object.pod.uid)) return absl::OkStatus();
  if (absl::Status evicted = api_.EvictPending(object); !evicted.ok()) {
    waiting_.CancelEviction(object.pod.uid);
    return evicted;
  }
  phases_[object.pod.uid] = Phase::kEvicted;
  ++evictions_;
  const std::string message = absl::StrCat(
      "evicted after finding no room on this node for ",
      absl::FormatDuration(absl::FromChrono(config_.Get()->evict_after)), ": ", cause.message());
  Log(LogLevel::kWarning, "pod ", object.pod.Describe(), " ", message);
  return api_.RecordEvent({object.pod, kEventReason, message});
}

}  // namespace accelslice
