#include "daemon/deviceplugin/hami/node_annotator.h"

#include "absl/time/clock.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// HAMi takes a plugin that is silent for a minute to be gone.
constexpr auto kReportPeriod = std::chrono::seconds(30);
constexpr auto kLockCheckPeriod = std::chrono::seconds(5);
// Lets a burst of checkpoint writes end.
constexpr std::chrono::milliseconds kWakeDelay(20);
// Spares an API server that is failing.
constexpr std::chrono::milliseconds kPauseAfterFailure(1000);

}  // namespace

NodeAnnotator::NodeAnnotator(Loop& loop, Scheduler scheduler, Api& api, ClusterCache& cache,
                             Ledger& ledger, const std::string& device_plugin_directory,
                             Problems& problems)
    : clock_(loop.clock()),
      scheduler_(scheduler),
      api_(api),
      ledger_(ledger),
      device_plugin_directory_(device_plugin_directory),
      problems_(problems),
      checkpoint_(device_plugin_directory),
      completer_(api, cache),
      task_(loop.Add({.name = "annotating the node", .may_block = true, .wake_delay = kWakeDelay},
                     std::bind_front(&NodeAnnotator::RunOnce, this))) {
  cache.WatchNode();
  cache.WatchPods();
  ledger.Subscribe([this] { task_.Wake(); });
}

TimePoint NodeAnnotator::RunOnce(TimePoint now) {
  if (now < paused_until_) return paused_until_;
  task_.WatchDirectory(device_plugin_directory_);
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const HamiPools pools = HamiPoolsOf(*snapshot, scheduler_);
  if (pools.empty()) return kNever;
  const absl::Status completed = CompleteBindings(pools, now);
  const absl::Status reported = Report(*snapshot, pools, now);
  problems_.Report("releasing the node's lock", completed);
  problems_.Report("reporting devices to the scheduler", reported);
  if (completed.ok() && reported.ok()) return std::min(next_report_, next_lock_check_);
  paused_until_ = clock_.Now() + kPauseAfterFailure;
  return paused_until_;
}

absl::Status NodeAnnotator::Report(const Snapshot& snapshot, const HamiPools& pools,
                                   TimePoint now) {
  Annotations annotations = RegisterAnnotations(snapshot, pools);
  if (annotations == reported_ && now < next_report_) return absl::OkStatus();

  AnnotationPatch patch(annotations.begin(), annotations.end());
  // HAMi reads the devices again only when the handshake changes too.
  for (const auto& [resource, pool] : pools) {
    if (!pool.kind().handshake_key.empty())
      patch[pool.kind().handshake_key] = EncodeHandshake(absl::Now());
  }
  RETURN_IF_ERROR(api_.PatchNode(patch, /*resource_version=*/""));
  reported_ = std::move(annotations);
  next_report_ = now + kReportPeriod;
  return absl::OkStatus();
}

absl::Status NodeAnnotator::CompleteBindings(const HamiPools& pools, TimePoint now) {
  absl::StatusOr<std::shared_ptr<const Checkpoint>> checkpoint = checkpoint_.Read();
  if (absl::IsNotFound(checkpoint.status())) checkpoint = std::make_shared<Checkpoint>();
  RETURN_IF_ERROR(checkpoint.status());
  absl::Status completed = completer_.CompleteNewBindings(pools, **checkpoint);
  if (now < next_lock_check_) return completed;
  RETURN_IF_ERROR(completer_.ClearStaleLock(pools, **checkpoint, now));
  next_lock_check_ = now + kLockCheckPeriod;
  return completed;
}

}  // namespace accelslice
