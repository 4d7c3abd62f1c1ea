// Decides when a fall in the node's resources may reach the kubelet. Not thread-safe.
//
// A pod fails admission if the kubelet lists less than the scheduler believed when it sent the pod.
// So a fall waits for a lull in allocations; then the patcher tells the scheduler; then, once the
// pods already on their way have arrived, the kubelet's list shrinks. The kubelet's own report can
// put the old amounts back at any moment, even after that, and the fall then begins again.
#pragma once

#include "daemon/base/clock.h"
#include "daemon/deviceplugin/node_status_patcher.h"

namespace accelslice {

class AllocatableDebouncer {
 public:
  // `patcher` is null where there is no API access.
  explicit AllocatableDebouncer(NodeStatusPatcher* patcher) : patcher_(patcher) {}

  // How much the kubelet's lists must hold for now, which is at least what is `wanted`.
  Amounts Pace(const Amounts& wanted, const Checkpoint& checkpoint, TimePoint last_allocation,
               TimePoint now);

  // The present fall is announced at once, although the lists still wait for the lull.
  void AnnounceEarly() { early_ = true; }
  // The present fall waits for no lull.
  void Hurry(TimePoint now) { lull_limit_ = now; }

  // When to call Pace again, even if nothing changes. kNever unless a fall is being held.
  TimePoint next_run() const { return next_run_; }

 private:
  // Each returns when to look again, or kNever once there is nothing more to wait for.
  TimePoint AwaitLull(TimePoint last_allocation, TimePoint now);
  TimePoint AwaitScheduler(const Amounts& falls, bool node_agrees, const Checkpoint& checkpoint,
                           TimePoint now);

  NodeStatusPatcher* const patcher_;
  Amounts believed_;  // The most that a pod on its way may count on.
  TimePoint next_run_ = kNever;
  TimePoint lull_limit_ = kNever;
  bool early_ = false;
  Amounts announced_;
  std::shared_future<bool> announcement_;
  TimePoint announced_at_;
  TimePoint agreed_since_ = kNever;  // Since when the node's status has had what was announced.
};

}  // namespace accelslice
