#include "daemon/cluster/scheduler_liaison.h"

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

SchedulerLiaison::SchedulerLiaison(Scheduler scheduler, Api& api, Ledger& ledger,
                                   const std::string& device_plugin_directory, Problems& problems)
    : scheduler_(scheduler),
      api_(api),
      ledger_(ledger),
      device_plugin_directory_(device_plugin_directory),
      problems_(problems),
      checkpoint_(device_plugin_directory),
      closer_(api) {
  ledger.Subscribe([this] { alarm_.Ring(); });
}

void SchedulerLiaison::Start() { thread_ = std::thread(&SchedulerLiaison::Run, this); }

void SchedulerLiaison::Stop() {
  alarm_.Stop();
  if (thread_.joinable()) thread_.join();
}

void SchedulerLiaison::Run() {
  for (auto pause = kShortestPause; alarm_.Pause(pause);) {
    alarm_.Watch(device_plugin_directory_);
    const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
    const Books books = BooksOf(*snapshot, scheduler_);
    if (books.empty()) {
      alarm_.SleepUntil(Alarm::kNever);
      continue;
    }
    const absl::Status closed = CloseBindings(books);
    const absl::Status reported = Report(*snapshot, books);
    problems_.Report("releasing the node's lock", closed);
    problems_.Report("reporting devices to the scheduler", reported);
    pause = closed.ok() && reported.ok() ? kShortestPause : kPauseAfterFailure;
    if (pause == kShortestPause) alarm_.SleepUntil(std::min(next_report_, next_lock_check_));
  }
}

absl::Status SchedulerLiaison::Report(const Snapshot& snapshot, const Books& books) {
  Annotations annotations = RegisterAnnotations(snapshot, books);
  if (annotations == reported_ && Clock::now() < next_report_) return absl::OkStatus();

  AnnotationPatch patch(annotations.begin(), annotations.end());
  // HAMi reads the devices again only when the handshake changes too.
  for (const auto& [resource, book] : books) {
    if (!book.kind().handshake_key.empty())
      patch[book.kind().handshake_key] = EncodeHandshake(absl::Now());
  }
  RETURN_IF_ERROR(api_.PatchNode(patch, /*resource_version=*/""));
  reported_ = std::move(annotations);
  next_report_ = Clock::now() + kReportPeriod;
  return absl::OkStatus();
}

absl::Status SchedulerLiaison::CloseBindings(const Books& books) {
  absl::StatusOr<std::shared_ptr<const Checkpoint>> checkpoint = checkpoint_.Read();
  if (absl::IsNotFound(checkpoint.status())) checkpoint = std::make_shared<Checkpoint>();
  RETURN_IF_ERROR(checkpoint.status());
  absl::Status closed = closer_.CloseNew(books, **checkpoint);
  if (Clock::now() < next_lock_check_) return closed;
  RETURN_IF_ERROR(closer_.ClearStaleLock(books, **checkpoint, Clock::now()));
  next_lock_check_ = Clock::now() + kLockCheckPeriod;
  return closed;
}

}  // namespace accelslice
