#include "daemon/kubelet/withdrawals.h"

#include <algorithm>

namespace accelslice {

void Withdrawals::Soften(const std::string& resource, const Offer& published,
                         const Checkpoint& checkpoint, Clock::time_point now, Offer& offer) {
  if (offer.names_devices) {
    for (const auto& [uid, assignments] : checkpoint) {
      for (const Assignment& assignment : assignments) {
        if (assignment.resource != resource) continue;
        for (const std::string& id : assignment.ids) offer.entries.push_back({id, false});
      }
    }
    offer.Normalize();
  }

  std::vector<Offer::Entry> missing;
  std::ranges::set_difference(published.entries, offer.entries, std::back_inserter(missing), {},
                              &Offer::Entry::id, &Offer::Entry::id);
  auto before = std::exchange(leaving_[resource], {});
  for (Offer::Entry& entry : missing) {
    const Clock::time_point gone = before.try_emplace(entry.id, now + kNotice).first->second;
    if (now >= gone) continue;
    leaving_[resource][entry.id] = gone;
    entry.healthy = false;
    offer.entries.push_back(std::move(entry));
  }
  offer.Normalize();
}

Clock::time_point Withdrawals::next_look() const {
  Clock::time_point next = Alarm::kNever;
  for (const auto& [resource, ids] : leaving_) {
    for (const auto& [id, gone] : ids) next = std::min(next, gone);
  }
  return next;
}

}  // namespace accelslice
