#include "daemon/status/fault_events.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "daemon/base/printable.h"
#include "daemon/inventory/configured_devices.h"
#include "daemon/kubelet/device_users.h"

namespace accelslice {
namespace {

constexpr std::chrono::minutes kShortestProbation{1};
constexpr std::chrono::minutes kLongestProbation{30};
// How long a device must be well for its next fault to count as its first.
constexpr std::chrono::hours kMemory{1};

constexpr char kFailed[] = "DeviceFailed";
constexpr char kRecovered[] = "DeviceRecovered";

}  // namespace

std::vector<Event> FaultEvents::Update(const Snapshot& snapshot, const PodsByUid& pods,
                                       TimePoint now) {
  std::erase_if(faults_, [&](const auto& entry) {
    return entry.second.message.empty() && now - entry.second.well_since >= kMemory;
  });

  std::vector<Event> events;
  std::set<DeviceId> failing;
  const std::vector<const Device*> known = snapshot.KnownDevices();
  for (const Device* device : known) {
    if (device->health.healthy()) continue;
    const std::vector<ObjectReference> users = PodsOn(device->id, snapshot, pods);
    // One that is turned off matters only to the pods that are still on it.
    if (IsDisabled(*device) && (users.empty() || !snapshot.Find(device->id).ok())) continue;
    failing.insert(device->id);
    AddFault(*device, users, events);
  }

  for (auto& [id, fault] : faults_) {
    if (fault.message.empty() || failing.contains(id)) continue;
    fault.well_since = std::min(fault.well_since, now);
    // A card can have another id while it fails, so only an empty slot cuts the probation short.
    const bool is_there = std::ranges::count(known, fault.address, &Device::pci_address) > 0;
    if (is_there && now < fault.RecoversAt()) continue;
    fault.message.clear();
    const std::set<std::string> told = std::exchange(fault.told_pods, {});
    // It may rather have been dismissed, replaced or turned off.
    const absl::StatusOr<Snapshot::Found> found = snapshot.Find(id);
    if (!found.ok() || !found->device->health.healthy()) continue;
    const std::string message = id.str() + " is healthy again";
    events.push_back({std::nullopt, kRecovered, message, Event::Type::kNormal});
    for (const ObjectReference& pod : PodsOn(id, snapshot, pods)) {
      if (told.contains(pod.uid))
        events.push_back({pod, kRecovered, message, Event::Type::kNormal});
    }
  }
  return events;
}

void FaultEvents::AddFault(const Device& device, const std::vector<ObjectReference>& users,
                           std::vector<Event>& events) {
  const auto [entry, is_first] = faults_.try_emplace(device.id);
  Fault& fault = entry->second;
  fault.address = device.pci_address;
  fault.well_since = kNever;
  const bool is_unknown = device.health.state == Health::State::kUnknown;
  const std::string message =
      absl::StrCat(device.id.str(),
                   is_unknown ? " has unknown health: " : " is unhealthy: ", device.health.reason);
  if (fault.message.empty() && !is_first) {
    fault.probation =
        std::clamp<Duration>(2 * fault.probation, kShortestProbation, kLongestProbation);
  }
  if (fault.message.empty() || (fault.is_unknown && !is_unknown)) {
    fault.message = message;
    fault.is_unknown = is_unknown;
    fault.told_pods.clear();
    events.push_back({std::nullopt, kFailed, message});
  }
  for (const ObjectReference& pod : users) {
    if (fault.told_pods.insert(pod.uid).second) events.push_back({pod, kFailed, message});
  }
}

TimePoint FaultEvents::NextUpdate() const {
  TimePoint next = kNever;
  for (const auto& [id, fault] : faults_) {
    if (!fault.message.empty()) next = std::min(next, fault.RecoversAt());
  }
  return next;
}

NodeCondition FaultEvents::Condition() const {
  std::vector<std::string> messages;
  for (const auto& [id, fault] : faults_) {
    if (!fault.message.empty()) messages.push_back(fault.message);
  }
  if (messages.empty()) return {true, "AllDevicesHealthy", "all devices are healthy"};
  // Every watcher of nodes is sent this, and a card of eight partitions fails eight times.
  constexpr size_t kMostNamed = 8;
  if (messages.size() > kMostNamed) {
    const size_t others = messages.size() - kMostNamed;
    messages.resize(kMostNamed);
    messages.push_back(absl::StrCat("and ", others, " more"));
  }
  return {false, kFailed, Printable(absl::StrJoin(messages, "; "))};
}

}  // namespace accelslice
