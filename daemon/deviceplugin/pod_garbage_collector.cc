#include "daemon/deviceplugin/pod_garbage_collector.h"

#include <algorithm>

#include "daemon/base/unix_socket.h"
#include "daemon/kubelet/takeover.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// How often the cgroup of every pod is read.
constexpr auto kPeriod = std::chrono::seconds(1);
constexpr auto kLongestRefreshPause = std::chrono::seconds(30);
// The kubelet rewrites its checkpoint several times for each pod, and each write wakes us.
constexpr auto kWakeDelay = std::chrono::milliseconds(100);

std::set<std::string> DepartedPods(const PodResolver::View& view) {
  std::set<std::string> pods;
  for (const auto& [uid, grant] : view.snapshot->GrantsOf(FrontEnd::kDevicePlugin)) {
    if (!view.checkpoint->contains(uid)) pods.insert(uid);
  }
  return pods;
}

}  // namespace

PodGarbageCollector::PodGarbageCollector(Loop& loop, std::string device_plugin_directory,
                                         const std::string& cgroup_root, Ledger& ledger,
                                         PodResolver& resolver, PreStartHandler& pre_start,
                                         WaitingPods& waiting, Problems& problems)
    : device_plugin_directory_(std::move(device_plugin_directory)),
      ledger_(ledger),
      resolver_(resolver),
      pre_start_(pre_start),
      waiting_(waiting),
      problems_(problems),
      cgroups_(cgroup_root),
      task_(loop.Add({.name = "releasing ended pods", .may_block = true, .wake_delay = kWakeDelay},
                     std::bind_front(&PodGarbageCollector::RunOnce, this))) {}

TimePoint PodGarbageCollector::RunOnce(TimePoint now) {
  task_.WatchDirectory(device_plugin_directory_);
  const bool all = now >= next_round_;
  if (all) next_round_ = now + kPeriod;
  const absl::Status synced = SyncPods(all, now);
  if (all || !synced.ok()) problems_.Report("releasing ended pods", synced);
  return next_round_;
}

absl::Status PodGarbageCollector::SyncPods(bool all, TimePoint now) {
  const absl::StatusOr<PodResolver::View> view = resolver_.Sync();
  if (absl::IsNotFound(view.status()) &&
      ledger_.snapshot()->GrantsOf(FrontEnd::kDevicePlugin).empty()) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(view.status());
  const std::shared_ptr<const Snapshot>& snapshot = view->snapshot;
  const Checkpoint& checkpoint = *view->checkpoint;
  waiting_.ForgetAllBut(checkpoint);

  const std::set<std::string> pods = all ? AllPods(*view) : DepartedPods(*view);
  if (pods.empty()) {
    if (all) listed_idle_.clear();
    return absl::OkStatus();
  }
  // After a boot there are no pods' cgroups until the kubelet makes them, just before its socket.
  if (!CheckSocketLives(device_plugin_directory_ + "/kubelet.sock").ok() &&
      absl::IsNotFound(cgroups_.Idle({}).status())) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const IdlePods idle, cgroups_.Idle(pods));

  absl::Status first_failure;
  if (all) first_failure = RefreshCheckpointIfDue(idle, checkpoint, now);
  for (const std::string& uid : pods) {
    if (!task_.Continue()) break;
    const auto recorded = checkpoint.find(uid);
    if (recorded == checkpoint.end()) {
      if (idle.contains(uid)) first_failure.Update(ledger_.Release(uid, view->generation));
    } else if (!idle.contains(uid) && snapshot->GrantOf(uid) == nullptr) {
      // A pod that cannot be adopted now keeps its devices as a reservation.
      pre_start_.Adopt(uid, recorded->second).IgnoreError();
    }
  }
  return first_failure;
}

// Under CRI-O a pod has no pause process, so it is idle while it pulls an image, waits for room or
// backs off after a crash. When it does end, its cgroup goes, and that starts the pauses afresh.
absl::Status PodGarbageCollector::RefreshCheckpointIfDue(IdlePods idle,
                                                         const Checkpoint& checkpoint,
                                                         TimePoint now) {
  std::erase_if(idle, [&](const auto& pod) { return !checkpoint.contains(pod.first); });
  if (!std::ranges::includes(listed_idle_, idle)) listed_idle_since_ = next_refresh_ = now;
  listed_idle_ = std::move(idle);
  if (listed_idle_.empty() || now < next_refresh_) return absl::OkStatus();
  RETURN_IF_ERROR(resolver_.RefreshCheckpoint());
  next_refresh_ = now + std::min<Duration>((now - listed_idle_since_) / 2, kLongestRefreshPause);
  return absl::OkStatus();
}

std::set<std::string> PodGarbageCollector::AllPods(const PodResolver::View& view) const {
  std::set<std::string> pods;
  for (const auto& [uid, grant] : view.snapshot->GrantsOf(FrontEnd::kDevicePlugin))
    pods.insert(uid);
  const auto inherited = [&](const Assignment& each) { return IsInherited(*view.snapshot, each); };
  for (const auto& [uid, assignments] : *view.checkpoint) {
    if (pods.contains(uid)) continue;
    if (!resolver_.Ours(assignments).empty() || std::ranges::any_of(assignments, inherited)) {
      pods.insert(uid);
    }
  }
  return pods;
}

}  // namespace accelslice
