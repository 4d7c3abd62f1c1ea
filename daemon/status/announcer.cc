#include "daemon/status/announcer.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "daemon/base/log.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// It also paces a dispute with somebody else who writes the condition.
constexpr std::chrono::milliseconds kWakeDelay{500};
constexpr std::chrono::seconds kShortestBackoff{2};
constexpr std::chrono::seconds kLongestBackoff{60};

bool IsAway(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsResourceExhausted(status);
}

}  // namespace

Announcer::Announcer(Loop& loop, Api& api, ClusterCache& cache, Ledger& ledger, size_t backends,
                     Problems& problems)
    : api_(api),
      cache_(cache),
      ledger_(ledger),
      backends_(backends),
      problems_(problems),
      grants_(*ledger.snapshot()),
      task_(loop.Add({.name = "recording events", .may_block = true, .wake_delay = kWakeDelay},
                     std::bind_front(&Announcer::RunOnce, this))) {
  // A kubelet's call can still change the ledger after the announcer has gone.
  ledger.Subscribe([&task = task_] { task.Wake(); });
  cache.SubscribeToPods([this] { task_.Wake(); });
  cache.SubscribeToNode(std::bind_front(&Announcer::Observe, this));
}

TimePoint Announcer::RunOnce(TimePoint now) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const PodsByUid pods = cache_.WatchedPods();
  const bool is_scanned = snapshot->backends.size() >= backends_;
  std::ranges::move(grants_.Update(*snapshot, pods), std::back_inserter(unsent_));
  if (is_scanned)
    std::ranges::move(faults_.Update(*snapshot, pods, now), std::back_inserter(unsent_));
  while (unsent_.size() > kMostUnsent) unsent_.pop_front();

  if (now < retry_at_) return std::min(retry_at_, faults_.NextUpdate());
  absl::Status status = is_scanned ? SyncCondition(*snapshot) : absl::OkStatus();
  status.Update(SendEvents(now));
  problems_.Report("telling Kubernetes of devices", status);
  if (status.ok()) {
    backoff_ = {};
    return faults_.NextUpdate();
  }
  backoff_ = std::clamp<Duration>(2 * backoff_, kShortestBackoff, kLongestBackoff);
  retry_at_ = now + Jittered(backoff_);
  return std::min(retry_at_, faults_.NextUpdate());
}

void Announcer::Observe(const NodeObject& node) {
  const auto found = node.conditions.find(kHealthCondition);
  const std::optional<NodeCondition> condition =
      found == node.conditions.end() ? std::nullopt : std::optional(found->second);
  const MutexLock lock(mutex_);
  const bool was_watching = std::exchange(watches_node_, !node.uid.empty());
  if (std::exchange(on_node_, condition) != condition || !was_watching) task_.Wake();
}

absl::Status Announcer::SyncCondition(const Snapshot& snapshot) {
  const NodeCondition wanted = faults_.Condition();
  std::optional<NodeCondition> present;
  {
    const MutexLock lock(mutex_);
    if (!watches_node_) return absl::OkStatus();
    present = on_node_;
  }
  // A node that has never had a device gets no condition.
  if (present == wanted || (!present && snapshot.KnownDevices().empty())) return absl::OkStatus();
  return api_.PatchCondition(kHealthCondition, wanted,
                             !present || present->status != wanted.status);
}

absl::Status Announcer::SendEvents(TimePoint now) {
  // An API server that is starting refuses even those whom it has served before.
  const bool is_starting = now < cache_.last_outage() + std::chrono::minutes(1);
  for (; !unsent_.empty() && task_.Continue(); unsent_.pop_front()) {
    const absl::Status sent = api_.RecordEvent(unsent_.front());
    if (IsAway(sent) || (is_starting && !sent.ok())) return sent;
    // A role from an earlier release may lack the right, and a namespace may be ending.
    if (!sent.ok() && !std::exchange(logged_refusal_, true))
      Log(LogLevel::kWarning, "dropping an event, and any more like it: ", sent.message());
  }
  return absl::OkStatus();
}

}  // namespace accelslice
