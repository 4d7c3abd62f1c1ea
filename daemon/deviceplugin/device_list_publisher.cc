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

// A kubelet that restarts fails each pod whose ids are not listed, so the tokens of pods that have
// no grant yet go before those that nobody has.
void ListAdmittedTokens(const Snapshot& snapshot, const Checkpoint& checkpoint,
                        const std::string& resource, DeviceList& list) {
  std::set<std::string> admitted;
  for (const auto& [uid, assignments] : checkpoint) {
    if (snapshot.GrantOf(uid) != nullptr) continue;
    for (const Assignment& assignment : assignments) {
      if (assignment.resource == resource)
        admitted.insert(assignment.ids.begin(), assignment.ids.end());
    }
  }
  if (admitted.empty()) return;
  std::set<std::string> granted;
  for (const auto& [uid, grant] : snapshot.records->grants) {
    for (const ContainerRequest& container : grant->request.containers) {
      const auto ids = container.ids.find(resource);
      if (ids != container.ids.end()) granted.insert(ids->second.begin(), ids->second.end());
    }
  }
  list.SwapIn(std::move(admitted), granted);
  list.Normalize();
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

DeviceListPublisher::DeviceListPublisher(Loop& loop, Ledger& ledger, const SchedulerMode& mode,
                                         const Allocator& allocator, PodResolver& resolver,
                                         NodeStatusPatcher* patcher, Publish publish)
    : ledger_(ledger),
      mode_(mode),
      allocator_(allocator),
      resolver_(resolver),
      publish_(std::move(publish)),
      debouncer_(patcher),
      task_(loop.Add({.name = "publishing the device lists"},
                     std::bind_front(&DeviceListPublisher::RunOnce, this))) {
  ledger.Subscribe([this] { Republish(); });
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
// hardware or the cordons does not wait.
TimePoint DeviceListPublisher::EndOfBurst(TimePoint now) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  if (snapshot->hardware_version != hardware_version_ || snapshot->records->cordons != cordons_) {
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
  const bool holding = debouncer_.Holds(falls, allocator_.last_allocation(), now);

  AllocatableDebouncer::Amounts amounts;
  for (auto& [resource, list] : lists) {
    const auto [published, is_new] = published_.try_emplace(resource);
    if (holding && falls.contains(resource)) {
      list.KeepSizeOf(published->second);
      list.Normalize();
    }
    if (!list.names_devices) ListAdmittedTokens(*snapshot, *checkpoint_, resource, list);
    grace_period_.Apply(resource, published->second, *checkpoint_, now, list);
    amounts[resource] = list.Allocatable();
    if (!is_new && published->second == list) continue;
    publish_(resource, list);
    published->second = std::move(list);
  }
  debouncer_.Published(amounts, now);
  backends_listed_ = snapshot->backends.size();
  const TimePoint next_run = debouncer_.next_run();
  if (next_run == kNever) published_round_ = round;
  return std::min(next_run, grace_period_.next_run());
}

}  // namespace accelslice
