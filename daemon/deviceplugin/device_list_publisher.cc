#include "daemon/deviceplugin/device_list_publisher.h"

#include <algorithm>

#include "daemon/ledger/node_state.h"

namespace accelslice {
namespace {

constexpr auto kPauseInBurst = std::chrono::milliseconds(50);
constexpr auto kLongestBurst = std::chrono::milliseconds(500);

std::set<DeviceId> InService(const Snapshot& snapshot) {
  std::set<DeviceId> ids;
  NodeState node_state(snapshot);
  for (const DeviceState& state : node_state.devices()) {
    if (state.InService().ok()) ids.insert(state.device().id);
  }
  return ids;
}

}  // namespace

DeviceLists MakeDeviceLists(const Snapshot& snapshot, const SchedulerMode& mode) {
  DeviceLists lists;
  for (const auto& [uid, grant] : snapshot.records->grants) {
    for (const ContainerRequest& container : grant->request.containers) {
      for (const auto& [resource, ids] : container.ids) {
        DeviceList& list = lists[resource];
        // Under Volcano and HAMi, tokens with a CDI name stand for whole devices too.
        list.names_devices = container.cdi_names.empty() ||
                             (!container.whole.empty() &&
                              std::ranges::count(ids, container.whole.front().str()) > 0);
        for (const std::string& id : ids) list.entries.push_back({id});
      }
    }
  }
  for (auto& [resource, list] : lists) list.Normalize();
  mode.AddDeviceLists(snapshot, lists);
  for (auto& [resource, list] : lists) list.Normalize();
  return lists;
}

DeviceListPublisher::DeviceListPublisher(Ledger& ledger, const SchedulerMode& mode,
                                         const Allocator& allocator, PodResolver& resolver,
                                         NodeStatusPatcher* patcher, Publish publish)
    : ledger_(ledger),
      mode_(mode),
      allocator_(allocator),
      resolver_(resolver),
      publish_(std::move(publish)),
      debouncer_(patcher) {
  ledger.Subscribe([this] { Republish(); });
}

void DeviceListPublisher::Republish() {
  ++round_;
  alarm_.Ring();
}

void DeviceListPublisher::Start() {
  thread_ = std::thread([this, next = Advertise()]() mutable {
    while (alarm_.SleepUntil(next) && AwaitEndOfBurst()) next = Advertise();
  });
}

void DeviceListPublisher::Stop() {
  alarm_.Stop();
  if (thread_.joinable()) thread_.join();
}

// Each pod of a burst would have us build the lists again, only to hold them back.
bool DeviceListPublisher::AwaitEndOfBurst() {
  const TimePoint limit = SteadyClock::now() + kLongestBurst;
  while (true) {
    const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
    if (snapshot->hardware_version != hardware_version_ || snapshot->records->cordons != cordons_) {
      return true;
    }
    const TimePoint end = std::min(allocator_.last_allocation() + kPauseInBurst, limit);
    if (SteadyClock::now() >= end) return true;
    if (!alarm_.SleepUntil(end)) return false;
  }
}

TimePoint DeviceListPublisher::Advertise() {
  const uint64_t round = round_;
  // A device that has just been found may be in use already, and must not be offered even briefly.
  const absl::StatusOr<PodResolver::View> view = resolver_.Sync();
  const std::shared_ptr<const Snapshot> snapshot = view.ok() ? view->snapshot : ledger_.snapshot();
  if (view.ok()) checkpoint_ = view->checkpoint;
  hardware_version_ = snapshot->hardware_version;
  cordons_ = snapshot->records->cordons;
  DeviceLists lists = MakeDeviceLists(*snapshot, mode_);

  AllocatableDebouncer::Amounts falls;
  for (const auto& [resource, published] : published_) {
    const int amount = lists[resource].Allocatable();
    if (amount < published.Allocatable()) falls[resource] = amount;
  }
  const std::set<DeviceId> before = std::exchange(in_service_, InService(*snapshot));
  if (!std::ranges::includes(in_service_, before)) falls.clear();
  const bool holding = debouncer_.Holds(falls, allocator_.last_allocation(), SteadyClock::now());

  AllocatableDebouncer::Amounts amounts;
  for (auto& [resource, list] : lists) {
    const auto [published, is_new] = published_.try_emplace(resource);
    if (holding && falls.contains(resource)) {
      list.KeepSizeOf(published->second);
      list.Normalize();
    }
    grace_period_.Apply(resource, published->second, *checkpoint_, SteadyClock::now(), list);
    amounts[resource] = list.Allocatable();
    if (!is_new && published->second == list) continue;
    publish_(resource, list);
    published->second = std::move(list);
  }
  debouncer_.Published(amounts, SteadyClock::now());
  backends_offered_ = snapshot->backends.size();
  const TimePoint next_look = debouncer_.next_look();
  if (next_look == kNever) published_round_ = round;
  return std::min(next_look, grace_period_.next_look());
}

}  // namespace accelslice
