#include "daemon/ledger/idle_memory_watcher.h"

#include <algorithm>
#include <utility>

#include "daemon/base/log.h"
#include "daemon/inventory/configured_devices.h"

namespace accelslice {
namespace {

// Lets one run cover the scans of all backends, or a burst of pods.
constexpr auto kWakeDelay = std::chrono::milliseconds(100);

}  // namespace

IdleMemoryWatcher::IdleMemoryWatcher(Loop& loop, Ledger& ledger)
    : ledger_(ledger),
      task_(loop.Add({.name = "checking idle devices", .wake_delay = kWakeDelay},
                     std::bind_front(&IdleMemoryWatcher::RunOnce, this))) {
  ledger.Subscribe([this] { Wake(); });
}

std::optional<IdleMemoryWatcher::Reading> IdleMemoryWatcher::ReadingOf(const Device& device) {
  if (!device.readings.memory_used && !device.consumption_by_process) return std::nullopt;
  Reading reading;
  if (device.consumption_by_process) {
    for (const auto& [pid, consumption] : *device.consumption_by_process)
      reading.used += reading.by_process[pid] = consumption.memory_used.value_or(Mebibytes());
  }
  reading.used = device.readings.memory_used.value_or(reading.used);
  return reading;
}

IdleMemoryWatcher::Excess IdleMemoryWatcher::Compare(const Reading& reading,
                                                     const Reading& baseline) {
  Excess excess = {reading.used - baseline.used};
  Mebibytes largest;
  for (const auto& [pid, used] : reading.by_process) {
    if (const auto before = baseline.by_process.find(pid); before != baseline.by_process.end()) {
      // A process that is older than the pod, such as a display server, is free to grow.
      excess.memory = excess.memory - std::max(used - before->second, Mebibytes());
      continue;
    }
    excess.of_new_processes += used;
    if (used > largest) excess.largest_new_process = pid;
    largest = std::max(largest, used);
  }
  return excess;
}

TimePoint IdleMemoryWatcher::RunOnce(TimePoint now) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  const std::set<DeviceId> in_use = snapshot->HeldDevices();
  for (const auto& [backend, scanned] : snapshot->backends) {
    const bool rescanned = std::exchange(last_scans_[backend], scanned) != scanned;
    for (const Device& device : scanned->devices) {
      // Its memory is the host's, and comes and goes with the desktop.
      if (device.integrated) continue;
      History& history = histories_[device.id];
      // An operator has uncordoned it, and so accepts it as it is.
      if (history.held_back && !snapshot->held_back.contains(device.id)) history = {};
      if (IsDisabled(device)) {  // Others are free to use it.
        Offer(device.id, history);
        history = {};
      } else if (in_use.contains(device.id) || !device.partitions.empty()) {
        history.had_pod = true;
        // The kubelet may have given it out at the last moment, and that pod must not wait.
        Offer(device.id, history);
      } else if (rescanned) {
        CheckIdleDevice(device, history, now);
      }
    }
  }
  return kNever;
}

void IdleMemoryWatcher::CheckIdleDevice(const Device& device, History& history, TimePoint now) {
  std::optional<Reading> reading = ReadingOf(device);
  const bool healthy = device.health.healthy();
  history.silent_since = healthy && !reading ? std::min(history.silent_since, now) : kNever;
  if (!healthy || !reading) {
    // A bad scan lifts no hold. But a card that is clean may power down, and give no reading again.
    const bool stays_silent = healthy && now - history.silent_since >= kGracePeriod;
    if (!history.held_back || stays_silent) Offer(device.id, history);
    return;
  }
  const Excess excess =
      history.had_pod && history.baseline ? Compare(*reading, *history.baseline) : Excess();
  const bool lapsed = history.held_back && excess.of_new_processes <= kMargin &&
                      now - history.steady_since >= kLongestUnexplainedHold;
  if (excess.memory <= kMargin || lapsed) {
    if (excess.memory > kMargin) {
      Log(LogLevel::kWarning, device.id.str(), " still has ", Describe(reading->used),
          " in use, which now counts as its idle use");
    }
    Offer(device.id, history);
    history = {.baseline = std::move(reading)};
    return;
  }
  if (history.held_back) return;
  if (history.steady_since == kNever || excess.memory + kMargin <= history.steady_excess) {
    history.steady_since = now;
    history.steady_excess = excess.memory;
  } else if (now - history.steady_since >= kGracePeriod) {
    std::string reason =
        absl::StrCat(Describe(reading->used), " stayed in use after its last pod, against ",
                     Describe(history.baseline->used), " before");
    if (excess.largest_new_process)
      absl::StrAppend(&reason, "; see process ", *excess.largest_new_process, " on the host");
    history.held_back = true;
    ledger_.HoldBack(device.id, reason);
  }
}

void IdleMemoryWatcher::Offer(const DeviceId& id, History& history) {
  history.steady_since = kNever;
  if (std::exchange(history.held_back, false)) ledger_.HoldBack(id, std::nullopt);
}

}  // namespace accelslice
