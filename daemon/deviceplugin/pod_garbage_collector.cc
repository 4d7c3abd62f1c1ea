#include "daemon/deviceplugin/pod_garbage_collector.h"

#include <algorithm>

#include "daemon/kubelet/takeover.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// How often the cgroup of every pod is read.
constexpr auto kPeriod = std::chrono::seconds(1);
// The kubelet rewrites its checkpoint several times for each pod, and each write wakes us.
constexpr auto kShortestPeriod = std::chrono::milliseconds(100);

std::set<std::string> DepartedPods(const PodResolver::View& view) {
  std::set<std::string> pods;
  for (const auto& [uid, grant] : view.snapshot->records->grants) {
    if (!view.checkpoint->contains(uid)) pods.insert(uid);
  }
  return pods;
}

}  // namespace

PodGarbageCollector::PodGarbageCollector(std::string device_plugin_directory,
                                         const std::string& cgroup_root, Ledger& ledger,
                                         PodResolver& resolver, PreStartHandler& pre_start,
                                         Problems& problems)
    : device_plugin_directory_(std::move(device_plugin_directory)),
      ledger_(ledger),
      resolver_(resolver),
      pre_start_(pre_start),
      problems_(problems),
      cgroups_(cgroup_root) {}

void PodGarbageCollector::Start() { thread_ = std::thread(&PodGarbageCollector::Run, this); }

void PodGarbageCollector::Stop() {
  alarm_.Stop();
  if (thread_.joinable()) thread_.join();
}

void PodGarbageCollector::Run() {
  for (TimePoint next_round; alarm_.Pause(kShortestPeriod);) {
    alarm_.Watch(device_plugin_directory_);
    const bool all = SteadyClock::now() >= next_round;
    if (all) next_round = SteadyClock::now() + kPeriod;
    const absl::Status followed = FollowPods(all);
    if (all || !followed.ok()) problems_.Report("releasing ended pods", followed);
    problems_.Report("destroying released slices", ledger_.DestroyLeftovers());
    Repair();
    alarm_.SleepUntil(next_round);
  }
}

absl::Status PodGarbageCollector::FollowPods(bool all) {
  const absl::StatusOr<PodResolver::View> view = resolver_.Sync();
  if (absl::IsNotFound(view.status()) && ledger_.snapshot()->records->grants.empty()) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(view.status());
  const std::shared_ptr<const Snapshot>& snapshot = view->snapshot;
  const Checkpoint& checkpoint = *view->checkpoint;
  pre_start_.ForgetAllBut(checkpoint);

  const std::set<std::string> pods = all ? AllPods(*view) : DepartedPods(*view);
  if (pods.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::set<std::string> idle, cgroups_.Idle(pods));

  absl::Status first_failure;
  for (const std::string& uid : pods) {
    const auto recorded = checkpoint.find(uid);
    if (recorded == checkpoint.end()) {
      // The calls below can block, and a static pod can return meanwhile under its old UID.
      const bool renewed = ledger_.snapshot()->GrantOf(uid) != snapshot->GrantOf(uid);
      if (idle.contains(uid) && !renewed) first_failure.Update(ledger_.End(uid));
    } else if (idle.contains(uid)) {
      if (SteadyClock::now() < next_refresh_) continue;
      next_refresh_ = SteadyClock::now() + kPeriod;
      first_failure.Update(resolver_.RefreshCheckpoint());
    } else if (snapshot->GrantOf(uid) == nullptr) {
      // A pod that cannot be adopted now keeps its devices as a promise.
      pre_start_.Adopt(uid, recorded->second).IgnoreError();
    }
  }
  return first_failure;
}

std::set<std::string> PodGarbageCollector::AllPods(const PodResolver::View& view) const {
  std::set<std::string> pods;
  for (const auto& [uid, grant] : view.snapshot->records->grants) pods.insert(uid);
  const auto inherited = [&](const Assignment& each) { return IsInherited(*view.snapshot, each); };
  for (const auto& [uid, assignments] : *view.checkpoint) {
    if (pods.contains(uid)) continue;
    if (!resolver_.Ours(assignments).empty() || std::ranges::any_of(assignments, inherited)) {
      pods.insert(uid);
    }
  }
  return pods;
}

void PodGarbageCollector::Repair() {
  const uint64_t version = ledger_.snapshot()->hardware_version;
  if (version == repaired_version_) return;
  const absl::Status status = ledger_.Repair();
  problems_.Report("restoring slices", status);
  if (status.ok()) repaired_version_ = version;
}

}  // namespace accelslice
