#include "daemon/deviceplugin/hami/node_annotator.h"

#include "absl/time/clock.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// HAMi takes a plugin that is silent for a minute to be gone.
constexpr auto kReportPeriod = std::chrono::seconds(30);
constexpr auto kLockCheckPeriod = std::chrono::seconds(5);
// Lets a burst of checkpoint writes end, and spares an API server that is failing.
constexpr std::chrono::milliseconds kShortestPause(20);
constexpr std::chrono::milliseconds kPauseAfterFailure(1000);

}  // namespace

NodeAnnotator::NodeAnnotator(Scheduler scheduler, Api& api, ClusterCache& cache, Ledger& ledger,
                             const std::string& device_plugin_directory, Problems& problems)
    : scheduler_(scheduler),
      api_(api),
      ledger_(ledger),
      device_plugin_directory_(device_plugin_directory),
      problems_(problems),
      checkpoint_(device_plugin_directory),
      completer_(api, cache) {
  cache.WatchNode();
  cache.WatchPods();
  ledger.Subscribe([this] { alarm_.Ring(); });
}

void NodeAnnotator::Start() { thread_ = std::thread(&NodeAnnotator::Run, this); }

void NodeAnnotator::Stop() {
  alarm_.Stop();
  if (thread_.joinable()) thread_.join();
}

void NodeAnnotator::Run() {
  for (auto pause = kShortestPause; alarm_.Pause(pause);) {
    alarm_.Watch(device_plugin_directory_);
    const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
    const HamiPools pools = HamiPoolsOf(*snapshot, scheduler_);
    if (pools.empty()) {
      alarm_.SleepUntil(kNever);
      continue;
    }
    const absl::Status closed = CloseBindings(pools);
    const absl::Status reported = Report(*snapshot, pools);
    problems_.Report("releasing the node's lock", closed);
    problems_.Report("reporting devices to the scheduler", reported);
    pause = closed.ok() && reported.ok() ? kShortestPause : kPauseAfterFailure;
    if (pause == kShortestPause) alarm_.SleepUntil(std::min(next_report_, next_lock_check_));
  }
}

absl::Status NodeAnnotator::Report(const Snapshot& snapshot, const HamiPools& pools) {
  Annotations annotations = RegisterAnnotations(snapshot, pools);
  if (annotations == reported_ && SteadyClock::now() < next_report_) return absl::OkStatus();

  AnnotationPatch patch(annotations.begin(), annotations.end());
  // HAMi reads the devices again only when the handshake changes too.
  for (const auto& [resource, pool] : pools) {
    if (!pool.kind().handshake_key.empty())
      patch[pool.kind().handshake_key] = EncodeHandshake(absl::Now());
  }
  RETURN_IF_ERROR(api_.PatchNode(patch, /*resource_version=*/""));
  reported_ = std::move(annotations);
  next_report_ = SteadyClock::now() + kReportPeriod;
  return absl::OkStatus();
}

absl::Status NodeAnnotator::CloseBindings(const HamiPools& pools) {
  absl::StatusOr<std::shared_ptr<const Checkpoint>> checkpoint = checkpoint_.Read();
  if (absl::IsNotFound(checkpoint.status())) checkpoint = std::make_shared<Checkpoint>();
  RETURN_IF_ERROR(checkpoint.status());
  absl::Status closed = completer_.CompleteNewBindings(pools, **checkpoint);
  if (SteadyClock::now() < next_lock_check_) return closed;
  RETURN_IF_ERROR(completer_.ClearStaleLock(pools, **checkpoint, SteadyClock::now()));
  next_lock_check_ = SteadyClock::now() + kLockCheckPeriod;
  return closed;
}

}  // namespace accelslice
