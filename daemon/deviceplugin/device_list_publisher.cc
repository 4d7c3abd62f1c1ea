#include "daemon/deviceplugin/device_list_publisher.h"

#include <algorithm>

#include "daemon/ledger/node_state.h"

namespace accelslice {
namespace {

constexpr auto kPauseInBurst = std::chrono::milliseconds(50);
constexpr auto kLongestBurst = std::chrono::milliseconds(500);

// Each with its resource, so that a device that is renamed counts as lost to the old name.
std::map<DeviceId, std::string> DevicesThatAre(absl::Status (DeviceState::*check)() const,
                                               const Snapshot& snapshot) {
  std::map<DeviceId, std::string> devices;
  NodeState node_state(snapshot, FrontEnd::kDevicePlugin);
  for (const DeviceState& state : node_state.devices()) {
    if ((state.*check)().ok()) devices[state.device().id] = state.device().resource;
  }
  return devices;
}

}  // namespace

DeviceListPublisher::DeviceListPublisher(Loop& loop, Ledger& ledger, const SchedulerMode& mode,
                                         const Allocator& allocator, PodResolver& resolver,
                                         WaitingPods& waiting, NodeStatusPatcher* patcher,
                                         Publish publish)
    : ledger_(ledger),
      mode_(mode),
      allocator_(allocator),
      resolver_(resolver),
      waiting_(waiting),
      publish_(std::move(publish)),
      debouncer_(patcher),
      task_(loop.Add({.name = "publishing the device lists"},
                     std::bind_front(&DeviceListPublisher::RunOnce, this))) {
  ledger.Subscribe([this] { Republish(); });
  waiting.Subscribe([this] { Republish(); });
  if (patcher == nullptr) return;
  patcher->Subscribe([this] {
    node_changed_ = true;
    Republish();
  });
}

void DeviceListPublisher::Withdraw() {
  withdrawn_ = true;
  Republish();
}

void DeviceListPublisher::Republish() {
  ++round_;
  task_.Wake();
}

TimePoint DeviceListPublisher::RunOnce(TimePoint now) {
  if (const TimePoint end = EndOfBurst(now); now < end) return end;
  deferred_since_ = kNever;
  return PublishLists(now);
}

// Each pod of a burst would have us build the lists again, only to hold them back. A change in the
// hardware, the cordons or the node's status does not wait.
TimePoint DeviceListPublisher::EndOfBurst(TimePoint now) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  if (node_changed_.exchange(false) || snapshot->hardware_version != hardware_version_ ||
      snapshot->records->cordons != cordons_ || snapshot->node_cordons != node_cordons_) {
    return now;
  }
  deferred_since_ = std::min(deferred_since_, now);
  return std::min(allocator_.last_allocation() + kPauseInBurst, deferred_since_ + kLongestBurst);
}

TimePoint DeviceListPublisher::PublishLists(TimePoint now) {
  const uint64_t round = round_;
  // A device that has just been found may be in use already, and must not be listed even briefly.
  const absl::StatusOr<PodResolver::View> view = resolver_.Sync();
  const std::shared_ptr<const Snapshot> snapshot = view.ok() ? view->snapshot : ledger_.snapshot();
  const std::shared_ptr<const Checkpoint> checkpoint =
      view.ok() ? view->checkpoint : resolver_.checkpoint();
  hardware_version_ = snapshot->hardware_version;
  cordons_ = snapshot->records->cordons;
  node_cordons_ = snapshot->node_cordons;

  DeviceLists lists = MakeDeviceLists(
      *snapshot, mode_,
      {checkpoint, waiting_.Select(CanNeverStart), waiting_.Select(&WaitingPod::leaving)});
  // A resource that we no longer have is paced until its list is empty. After that, another plugin
  // may serve it.
  for (const auto& [resource, published] : published_) {
    if (published.Allocatable() > 0) lists.try_emplace(resource);
  }
  Amounts wanted;
  for (const auto& [resource, list] : lists) wanted[resource] = withdrawn_ ? 0 : list.Allocatable();

  const auto unused_before =
      std::exchange(unused_, DevicesThatAre(&DeviceState::OpenWhole, *snapshot));
  const auto in_service_before =
      std::exchange(in_service_, DevicesThatAre(&DeviceState::InService, *snapshot));
  // A pod that is sent for a card that has just gone to the other form could wait for very long.
  if (!std::ranges::includes(unused_, unused_before)) debouncer_.AnnounceEarly();
  const bool lost_device = !std::ranges::includes(in_service_, in_service_before);
  if (lost_device || withdrawn_) debouncer_.Hurry(now);
  Amounts paced = debouncer_.Pace(wanted, *checkpoint, allocator_.last_allocation(), now);

  for (const auto& [resource, published] : published_) lists.try_emplace(resource);
  for (auto& [resource, list] : lists) {
    const auto [published, is_new] = published_.try_emplace(resource);
    const int amount = paced[resource];
    if (!lost_device) list.FillUp(amount, published->second);
    if (list.Allocatable() < amount) {
      // Those that have only just left come first, since the scheduler's count had them in it.
      DeviceList spares = MakeListsOfIdleNode(*snapshot, mode_)[resource];
      std::ranges::stable_partition(
          spares.entries, [&listed = published->second.entries](const DeviceList::Entry& entry) {
            return std::ranges::binary_search(listed, entry.id, {}, &DeviceList::Entry::id);
          });
      list.FillUp(amount, spares);
    }
    grace_period_.Apply(resource, published->second, *checkpoint, now, list);
    if (!is_new && published->second == list) continue;
    publish_(resource, list);
    published->second = std::move(list);
  }
  backends_listed_ = snapshot->backends.size();
  if (debouncer_.next_run() == kNever) published_round_ = round;
  return std::min(debouncer_.next_run(), grace_period_.next_run());
}

}  // namespace accelslice
