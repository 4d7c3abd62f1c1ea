#include "daemon/deviceplugin/removal_grace_period.h"

#include <algorithm>

namespace accelslice {

void RemovalGracePeriod::Apply(const std::string& resource, const DeviceList& published,
                               const Checkpoint& checkpoint, TimePoint now, DeviceList& list) {
  if (list.names_devices) {
    for (const auto& [uid, assignments] : checkpoint) {
      for (const Assignment& assignment : assignments) {
        if (assignment.resource != resource) continue;
        for (const std::string& id : assignment.ids) list.entries.push_back({id, false});
      }
    }
    list.Normalize();
  }

  std::vector<DeviceList::Entry> missing;
  std::ranges::set_difference(published.entries, list.entries, std::back_inserter(missing), {},
                              &DeviceList::Entry::id, &DeviceList::Entry::id);
  auto before = std::exchange(leaving_[resource], {});
  for (DeviceList::Entry& entry : missing) {
    const TimePoint gone = before.try_emplace(entry.id, now + kNotice).first->second;
    if (now >= gone) continue;
    leaving_[resource][entry.id] = gone;
    entry.healthy = false;
    list.entries.push_back(std::move(entry));
  }
  list.Normalize();
}

TimePoint RemovalGracePeriod::next_run() const {
  TimePoint next = kNever;
  for (const auto& [resource, ids] : leaving_) {
    for (const auto& [id, gone] : ids) next = std::min(next, gone);
  }
  return next;
}

}  // namespace accelslice
