// A Driver that runs in a worker process, with a deadline on each call. A worker that crashes,
// hangs or fails a scan is killed, and started again with back-off; calls fail at once meanwhile.
// A new worker's first scan may span several calls to Scan, which fail until it ends.
// A worker that asks for a new one serves on until a new one finds more.
// One thread at a time may make the Driver's calls.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "daemon/inventory/supervised_driver.h"
#include "daemon/inventory/worker_process.h"
#include "hal/backend.h"

namespace accelslice {

namespace wire {
class Answer;
class Call;
}  // namespace wire

class WorkerDriver : public SupervisedDriver {
 public:
  // `backend` has a library, and must outlive the driver.
  WorkerDriver(const Backend& backend, const HostRoot& root, Settings settings, Deadlines deadlines,
               const Clock& clock);

  void Configure(const std::set<DeviceId>& held) override;
  absl::StatusOr<ScanResult> Scan() override;
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;
  bool IsChangingHardware() override;

  // Makes the call under way fail, and all later ones. Thread-safe.
  void Interrupt();
  // Counts only those after a failure. Thread-safe.
  int restarts() const { return restarts_; }

 private:
  // Begins a new worker's first scan, or goes on waiting for it.
  absl::StatusOr<wire::Answer> FirstScan();
  // Calls the serving worker, and retires it unless it answers.
  absl::StatusOr<wire::Answer> Exchange(wire::Call call, Duration deadline);
  // Retires the serving worker if it gave no answer.
  absl::StatusOr<wire::Answer> Judge(absl::StatusOr<wire::Answer> answer, Duration deadline);
  // An error means that `process` gave no answer. Without a call, it awaits that to the last one.
  absl::StatusOr<wire::Answer> Ask(const WorkerProcess& process, std::optional<wire::Call> call,
                                   Duration deadline);
  // Starts a worker if there is none and its time has come.
  absl::Status Revive();
  // Kills the worker, and returns `cause` as later calls will.
  absl::Status Retire(const absl::Status& cause);
  // Starts a second worker, and keeps the one with the better scan, which it returns.
  ScanResult TryNewWorker(ScanResult present);
  absl::StatusOr<ScanResult> StartCandidate();

  const Clock& clock_;
  const Backend& backend_;
  const HostRoot root_;
  const Settings settings_;
  const Deadlines deadlines_;
  PciBus bus_;

  std::unique_ptr<WorkerProcess> worker_;
  absl::Status failure_;                     // Why the worker was retired; OK while it serves.
  std::optional<TimePoint> starting_since_;  // Set while the first scan is overdue.
  bool change_unanswered_ = false;
  Duration backoff_{};
  TimePoint next_start_;
  std::atomic<int> restarts_ = 0;

  // Outside TryNewWorker, the one that lost: killed, but perhaps stuck in a system call.
  std::unique_ptr<WorkerProcess> candidate_;
  bool changed_since_scan_ = false;
  Duration candidate_pause_{};
  TimePoint next_candidate_;

  Mutex mutex_;
  bool interrupted_ ABSL_GUARDED_BY(mutex_) = false;
  int socket_in_use_ ABSL_GUARDED_BY(mutex_) = -1;
};

}  // namespace accelslice
