// Decides, on a thread of its own, what the kubelet is offered and when: the ids of placed pods,
// which stay listed and healthy, and what can still be placed.
// A fall that our own placements cause is paced (see allocatable_debouncer.h). The loss of a device
// goes out at once, and so does a rise outside a burst of pods. An id leaves by way of
// removal_grace_period.h.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <thread>

#include "daemon/base/alarm.h"
#include "daemon/deviceplugin/allocatable_debouncer.h"
#include "daemon/deviceplugin/allocator.h"
#include "daemon/deviceplugin/pod_resolver.h"
#include "daemon/deviceplugin/removal_grace_period.h"
#include "daemon/deviceplugin/scheduler_mode.h"

namespace accelslice {

// The offers for a snapshot, with the entries in a stable order. Pure.
DeviceLists MakeDeviceLists(const Snapshot& snapshot, const SchedulerMode& mode);

class DeviceListPublisher {
 public:
  using Publish = std::function<void(const std::string& resource, const DeviceList& list)>;

  // `publish` gets each offer that has changed. A resource, once offered, is never withdrawn, but
  // its offer may become empty.
  DeviceListPublisher(Ledger& ledger, const SchedulerMode& mode, const Allocator& allocator,
                      PodResolver& resolver, NodeStatusPatcher* patcher, Publish publish);
  ~DeviceListPublisher() { Stop(); }

  // Publishes the ids that the ledger holds before it returns.
  void Start();
  void Stop();

  // The rest is thread-safe.

  // Looks again, for a change that the ledger does not show.
  void Republish();
  // Whether all that is known has been published, and no fall is still being held or announced.
  bool settled() const { return published_round_ == round_; }
  // How many backends' hardware the published offers take into account.
  size_t backends_offered() const { return backends_offered_; }

 private:
  // A change in the hardware or the cordons ends the wait. False once stopped.
  bool AwaitEndOfBurst();
  // Returns when to look again even if nothing changes.
  TimePoint Advertise();

  Ledger& ledger_;
  const SchedulerMode& mode_;
  const Allocator& allocator_;
  PodResolver& resolver_;
  const Publish publish_;
  std::atomic<size_t> backends_offered_ = 0;
  std::atomic<uint64_t> round_ = 0;
  std::atomic<uint64_t> published_round_ = 0;

  // Only the thread uses these.
  DeviceLists published_;
  uint64_t hardware_version_ = 0;
  std::map<DeviceId, std::string> cordons_;
  std::set<DeviceId> in_service_;
  std::shared_ptr<const Checkpoint> checkpoint_ = std::make_shared<Checkpoint>();
  AllocatableDebouncer debouncer_;
  RemovalGracePeriod grace_period_;

  Alarm alarm_;
  std::thread thread_;
};

}  // namespace accelslice
