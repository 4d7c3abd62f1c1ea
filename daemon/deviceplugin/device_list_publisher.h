// Decides when the lists of wanted_lists.h go out to the kubelet. A fall is paced (see
// allocatable_debouncer.h), but a device that leaves service is marked at once. A rise goes out at
// once outside a burst of pods. An id leaves by way of removal_grace_period.h.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/deviceplugin/allocatable_debouncer.h"
#include "daemon/deviceplugin/allocator.h"
#include "daemon/deviceplugin/pod_resolver.h"
#include "daemon/deviceplugin/removal_grace_period.h"
#include "daemon/deviceplugin/scheduler_mode.h"
#include "daemon/deviceplugin/wanted_lists.h"

namespace accelslice {

class DeviceListPublisher {
 public:
  using Publish = std::function<void(const std::string& resource, const DeviceList& list)>;

  // `publish` gets each list that has changed. A resource is never withdrawn, but its list may
  // become empty.
  DeviceListPublisher(Loop& loop, Ledger& ledger, const SchedulerMode& mode,
                      const Allocator& allocator, PodResolver& resolver, WaitingPods& waiting,
                      NodeStatusPatcher* patcher, Publish publish);

  // These are thread-safe.
  // Builds the lists again, for a change that the ledger does not show.
  void Republish();
  // Has the scheduler told that the node offers nothing, so that it sends no pod while the daemon
  // is away. That is done once the publisher is settled.
  void Withdraw();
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
  const WaitingPods& waiting_;
  const Publish publish_;
  std::atomic<size_t> backends_listed_ = 0;
  std::atomic<bool> withdrawn_ = false;
  std::atomic<bool> node_changed_ = false;
  std::atomic<uint64_t> round_ = 1;
  std::atomic<uint64_t> published_round_ = 0;

  // Only the task uses these.
  TimePoint deferred_since_ = kNever;
  DeviceLists published_;
  uint64_t hardware_version_ = 0;
  std::map<DeviceId, std::string> cordons_;
  NamedCordons node_cordons_;
  // Devices, each with its resource.
  std::map<DeviceId, std::string> in_service_;
  std::map<DeviceId, std::string> unused_;

  AllocatableDebouncer debouncer_;
  RemovalGracePeriod grace_period_;

  Loop::Task& task_;
};

}  // namespace accelslice
