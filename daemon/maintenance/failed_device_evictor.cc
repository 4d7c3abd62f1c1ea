#include "daemon/maintenance/failed_device_evictor.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "daemon/base/log.h"
#include "daemon/inventory/configured_devices.h"
#include "daemon/kubelet/device_users.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr std::chrono::seconds kPeriod{2};
constexpr std::chrono::seconds kPauseAfterRefusal{10};

std::vector<const Device*> FailedDevices(const Snapshot& snapshot) {
  std::vector<const Device*> devices = snapshot.KnownDevices();
  std::erase_if(devices, [&](const Device* device) {
    if (device->health.state != Health::State::kUnhealthy) return true;
    // A backend that is turned off or cannot read a card does not see that it works.
    return snapshot.IsMissing(device->id) &&
           (IsDisabled(*device) ||
            MayOverlook(*snapshot.backends.at(device->backend), device->pci_address));
  });
  return devices;
}

}  // namespace

FailedDeviceEvictor::FailedDeviceEvictor(Loop& loop, Api& api, WatchedPods watched_pods,
                                         const Ledger& ledger, Problems& problems,
                                         const LiveConfig& config)
    : api_(api),
      watched_pods_(std::move(watched_pods)),
      ledger_(ledger),
      problems_(problems),
      config_(config),
      task_(loop.Add({.name = "evicting pods from failed devices", .may_block = true},
                     std::bind_front(&FailedDeviceEvictor::RunOnce, this))) {}

TimePoint FailedDeviceEvictor::RunOnce(TimePoint now) {
  problems_.Report("evicting pods from failed devices", EvictVictims(*config_.Get(), now));
  return now + kPeriod;
}

absl::Status FailedDeviceEvictor::EvictVictims(const Config& config, TimePoint now) {
  std::map<std::string, Victim> before = std::exchange(victims_, {});
  if (!config.evict_from_failed_devices) return absl::OkStatus();
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const std::vector<const Device*> failed = FailedDevices(*snapshot);
  if (failed.empty()) return absl::OkStatus();

  // One bad scan leaves a device unhealthy for three intervals.
  const Duration patience = std::max(config.evict_after, 4 * config.probe_interval);
  const PodsByUid pods = watched_pods_();
  for (const Device* device : failed) {
    for (const ObjectReference& pod : PodsOn(device->id, *snapshot, pods)) {
      Victim victim = {absl::StrCat(device->id.str(), " is unhealthy: ", device->health.reason),
                       now + patience};
      victims_.try_emplace(pod.uid, before.contains(pod.uid) ? before.at(pod.uid) : victim);
    }
  }
  if (pods.empty() && !victims_.empty())
    return absl::UnavailableError("the node's pods cannot be watched");

  absl::Status first_refusal;
  for (auto& [uid, victim] : victims_) {
    if (!pods.contains(uid)) continue;
    const PodObject& object = pods.at(uid);
    if (!object.has_controller || object.deleting || object.finished) continue;
    if (now >= victim.evict_at && task_.Continue()) Evict(object, victim, now);
    // Neither a disruption budget nor a pod that has just changed or gone is a problem.
    if (!absl::IsResourceExhausted(victim.refusal) && !absl::IsAborted(victim.refusal) &&
        !absl::IsNotFound(victim.refusal)) {
      first_refusal.Update(Annotate(victim.refusal, object.pod.Describe()));
    }
  }
  return first_refusal;
}

void FailedDeviceEvictor::Evict(const PodObject& object, Victim& victim, TimePoint now) {
  victim.refusal = api_.Evict(object);
  if (!victim.refusal.ok()) {
    victim.evict_at = now + (absl::IsAborted(victim.refusal) ? kPeriod : kPauseAfterRefusal);
    return;
  }
  victim.evict_at = kNever;
  ++evictions_;
  const std::string message = "evicted, because " + victim.cause;
  Log(LogLevel::kWarning, "pod ", object.pod.Describe(), " ", message);
  victim.refusal = api_.RecordEvent({object.pod, kEventReason, message});
}

}  // namespace accelslice
