#include "daemon/deviceplugin/pod_queue.h"

#include <algorithm>
#include <tuple>

#include "absl/time/clock.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// Lets one list of pods cover a burst of them.
constexpr auto kWakeDelay = std::chrono::milliseconds(100);
constexpr auto kRetryDelay = std::chrono::seconds(1);
// How long a daemon that has just started waits to learn the pods' priorities.
constexpr auto kWaitForPods = std::chrono::seconds(2);

}  // namespace

PodQueue::PodQueue(Loop& loop, Ledger& ledger, const SchedulerMode& mode, PodResolver& resolver,
                   const WaitingPods& waiting, WatchedPods pod_objects)
    : ledger_(ledger),
      mode_(mode),
      resolver_(resolver),
      waiting_(waiting),
      pod_objects_(std::move(pod_objects)),
      await_pods_until_(pod_objects_ ? loop.clock().Now() + kWaitForPods : TimePoint::min()),
      task_(loop.Add({.name = "reserving room", .may_block = true, .wake_delay = kWakeDelay},
                     std::bind_front(&PodQueue::RunOnce, this))) {
  ledger.Subscribe([this] { task_.Wake(); });
  resolver.Subscribe([this] { task_.Wake(); });
}

absl::Status PodQueue::Prepare(const AllocationRequest& request) {
  const std::string& uid = request.owner.uid;
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const Grant* room = snapshot->RoomOf(uid);
  if (snapshot->GrantOf(uid) == nullptr && (room == nullptr || room->request != request)) {
    const MutexLock lock(mutex_);
    Enqueue(request);
    ReserveInOrder();
    if (const auto entry = entries_.find(uid); entry != entries_.end())
      RETURN_IF_ERROR(entry->second.refusal);
  }
  RETURN_IF_ERROR(ledger_.Prepare(request));
  const MutexLock lock(mutex_);
  entries_.erase(uid);
  return absl::OkStatus();
}

TimePoint PodQueue::RunOnce(TimePoint now) {
  if (now < await_pods_until_ && pod_objects_().empty()) return now + kWakeDelay;
  // The garbage collector reports a checkpoint that cannot be read, and a pod's own start reports
  // why it could not be read here.
  const absl::StatusOr<PodResolver::View> view = resolver_.Sync();
  const bool read_all = !view.ok() || ReadNewPods(*view).ok();
  const MutexLock lock(mutex_);
  ReserveInOrder();
  return read_all ? kNever : now + kRetryDelay;
}

absl::Status PodQueue::ReadNewPods(const PodResolver::View& view) {
  Checkpoint fresh;
  Checkpoint before = std::exchange(read_, {});
  for (const auto& [uid, assignments] : *view.checkpoint) {
    if (view.snapshot->GrantOf(uid) != nullptr) continue;
    std::vector<Assignment> ours = resolver_.Ours(assignments);
    // Another plugin's pods have their devices already.
    if (ours.empty() || ours.front().allocation_id.empty()) continue;
    (before[uid] == ours ? read_ : fresh)[uid] = std::move(ours);
  }
  if (fresh.empty()) return absl::OkStatus();

  ASSIGN_OR_RETURN(const std::vector<ListedPod> listed, resolver_.ListPods());
  const auto read = [&](const std::string& uid) -> absl::StatusOr<AllocationRequest> {
    ASSIGN_OR_RETURN(const PodRecord record, resolver_.Describe(uid, fresh.at(uid), listed));
    return mode_.ReadRequest(*view.snapshot, record);
  };
  absl::Status first_failure;
  for (const auto& [uid, ours] : fresh) {
    if (!task_.Continue()) break;
    const absl::StatusOr<AllocationRequest> request = read(uid);
    if (!request.ok() && !absl::IsInvalidArgument(request.status())) {
      first_failure.Update(request.status());
      continue;
    }
    read_[uid] = ours;
    const MutexLock lock(mutex_);
    if (request.ok()) {
      Enqueue(*request);
    } else if (entries_.erase(uid) > 0) {
      // It was well-formed while the checkpoint had only a part of it.
      ledger_.CancelReservation(uid);
    }
  }
  return first_failure;
}

void PodQueue::Enqueue(const AllocationRequest& request) {
  const Entry first = {.created = absl::Now(), .arrival = ++arrivals_};
  entries_.try_emplace(request.owner.uid, first).first->second.request = request;
}

std::vector<PodQueue::Entry*> PodQueue::Unplaced() {
  const std::shared_ptr<const Checkpoint> checkpoint = resolver_.checkpoint();
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  std::erase_if(entries_, [&](const auto& entry) {
    return !checkpoint->contains(entry.first) || snapshot->GrantOf(entry.first) != nullptr;
  });
  for (const auto& [uid, grant] : *snapshot->reserved_grants) {
    if (!entries_.contains(uid)) ledger_.CancelReservation(uid);
  }

  std::vector<Entry*> order;
  for (auto& [uid, entry] : entries_) {
    entry.refusal = absl::OkStatus();
    const Grant* room = snapshot->RoomOf(uid);
    if (room == nullptr || room->request != entry.request) order.push_back(&entry);
  }
  if (order.size() < 2) return order;
  for (const auto& [uid, object] : pod_objects_ ? pod_objects_() : PodsByUid()) {
    if (const auto entry = entries_.find(uid); entry != entries_.end()) {
      entry->second.priority = object.priority;
      entry->second.created = object.created;
    }
  }
  std::ranges::sort(order, {}, [](const Entry* entry) {
    return std::tuple(-int64_t{entry->priority}, entry->created, entry->arrival);
  });
  return order;
}

void PodQueue::ReserveInOrder() {
  const std::vector<Entry*> order = Unplaced();
  Turn turn;
  for (const Entry* entry : order) turn.overtaken.insert(entry->request.owner.uid);
  // Victims end one by one, and their replacements must not take the room meanwhile.
  std::multimap<int, DeviceId> nominated;  // By priority.
  for (const WaitingPod& waiting : waiting_.List()) {
    if (!turn.overtaken.contains(waiting.pod.uid)) continue;
    for (const DeviceId& id : waiting.nominated)
      nominated.emplace(entries_.at(waiting.pod.uid).priority, id);
  }

  for (Entry* entry : order) {
    turn.overtaken.erase(entry->request.owner.uid);
    for (const auto& [priority, id] : nominated) {
      if (priority > entry->priority) turn.nominated.insert(id);
    }
    entry->refusal = ledger_.Reserve(entry->request, turn);
  }
}

}  // namespace accelslice
