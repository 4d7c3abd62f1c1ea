// Decides what the kubelet's device lists hold, and when they go out: the ids of placed pods, which
// stay listed and healthy, and what can still be placed.
// A fall that our own placements cause is paced (see allocatable_debouncer.h). The loss of a device
// goes out at once, and so does a rise outside a burst of pods. An id leaves by way of
// removal_grace_period.h.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/deviceplugin/allocatable_debouncer.h"
#include "daemon/deviceplugin/allocator.h"
#include "daemon/deviceplugin/pod_resolver.h"
#include "daemon/deviceplugin/removal_grace_period.h"
#include "daemon/deviceplugin/scheduler_mode.h"

namespace accelslice {

// The lists for a snapshot, with the entries in a stable order. Pure.
DeviceLists MakeDeviceLists(const Snapshot& snapshot, const SchedulerMode& mode);

class DeviceListPublisher {
 public:
  using Publish = std::function<void(const std::string& resource, const DeviceList& list)>;

  // `publish` gets each list that has changed. A resource is never withdrawn, but its list may
  // become empty.
  DeviceListPublisher(Loop& loop, Ledger& ledger, const SchedulerMode& mode,
                      const Allocator& allocator, PodResolver& resolver, NodeStatusPatcher* patcher,
                      Publish publish);

  // These three are thread-safe.
  // Builds the lists again, for a change that the ledger does not show.
  void Republish();
  // Whether all that is known has been published, and no fall is still being held or announced.
  bool settled() const { return published_round_ == round_; }
  // How many backends' hardware the published lists take into account.
  size_t backends_listed() const { return backends_listed_; }

 private:
  TimePoint RunOnce(TimePoint now);
  TimePoint EndOfBurst(TimePoint now);
  // Returns when to publish again even if nothing changes.
  TimePoint PublishLists(TimePoint now);

  Ledger& ledger_;
  const SchedulerMode& mode_;
  const Allocator& allocator_;
  PodResolver& resolver_;
  const Publish publish_;
  std::atomic<size_t> backends_listed_ = 0;
  std::atomic<uint64_t> round_ = 0;
  std::atomic<uint64_t> published_round_ = 0;

  // Only the task uses these.
  TimePoint deferred_since_ = kNever;
  DeviceLists published_;
  uint64_t hardware_version_ = 0;
  std::map<DeviceId, std::string> cordons_;
  std::set<DeviceId> in_service_;
  std::shared_ptr<const Checkpoint> checkpoint_ = std::make_shared<Checkpoint>();
  AllocatableDebouncer debouncer_;
  RemovalGracePeriod grace_period_;

  Loop::Task& task_;
};

}  // namespace accelslice
