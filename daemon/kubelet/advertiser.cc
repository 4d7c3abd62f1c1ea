#include "daemon/kubelet/advertiser.h"

#include <algorithm>

#include "daemon/ledger/occupancy.h"

namespace accelslice {
namespace {

constexpr auto kLull = std::chrono::seconds(2);
// A node that is never quiet still tells the truth this often.
constexpr auto kLongestHold = std::chrono::seconds(30);

void Normalize(Offer& offer) {
  std::ranges::sort(offer.entries, {}, &Offer::Entry::id);
  // Containers of one pod share ids, and so do a new pod and one that has not quite ended.
  const auto repeats = std::ranges::unique(offer.entries, {}, &Offer::Entry::id);
  offer.entries.erase(repeats.begin(), repeats.end());
}

std::set<DeviceId> InService(const Snapshot& snapshot) {
  std::set<DeviceId> ids;
  Occupancy occupancy(snapshot);
  for (const Occupied& occupied : occupancy.devices()) {
    if (occupied.InService().ok()) ids.insert(occupied.device().id);
  }
  return ids;
}

}  // namespace

Offers MakeOffers(const Snapshot& snapshot, const FrontEnd& front_end) {
  Offers offers;
  for (const auto& [uid, grant] : snapshot.records->grants) {
    for (const Holder& holder : grant->claim.holders) {
      for (const auto& [resource, ids] : holder.ids) {
        Offer& offer = offers[resource];
        offer.names_devices = !holder.whole.empty();
        for (const std::string& id : ids) offer.entries.push_back({id});
      }
    }
  }
  for (auto& [resource, offer] : offers) Normalize(offer);
  front_end.AddOffers(snapshot, offers);
  for (auto& [resource, offer] : offers) Normalize(offer);
  return offers;
}

Advertiser::Advertiser(Ledger& ledger, const FrontEnd& front_end, const Allocator& allocator,
                       Publish publish)
    : ledger_(ledger), front_end_(front_end), allocator_(allocator), publish_(std::move(publish)) {
  ledger.Subscribe([this] { alarm_.Ring(); });
}

void Advertiser::Start() {
  thread_ = std::thread([this, next = Advertise()]() mutable {
    while (alarm_.SleepUntil(next)) next = Advertise();
  });
}

void Advertiser::Stop() {
  alarm_.Stop();
  if (thread_.joinable()) thread_.join();
}

Clock::time_point Advertiser::Advertise() {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  Offers offers = MakeOffers(*snapshot, front_end_);

  const std::set<DeviceId> before = std::exchange(in_service_, InService(*snapshot));
  const Clock::time_point now = Clock::now();
  const Clock::time_point lull = std::min(allocator_.last_allocation() + kLull, hold_limit_);
  const bool may_fall = now >= lull || !std::ranges::includes(in_service_, before);
  bool holding = false;
  for (const auto& [resource, published] : published_) {
    Offer& offer = offers[resource];
    if (may_fall || offer.Allocatable() >= published.Allocatable()) continue;
    holding = true;
    offer.KeepSizeOf(published);
    Normalize(offer);
  }
  hold_limit_ = holding ? std::min(hold_limit_, now + kLongestHold) : Alarm::kNever;

  for (auto& [resource, offer] : offers) {
    const auto [published, is_new] = published_.try_emplace(resource);
    if (!is_new && published->second == offer) continue;
    publish_(resource, offer);
    published->second = std::move(offer);
  }
  backends_offered_ = snapshot->fleets.size();
  return holding ? lull : Alarm::kNever;
}

}  // namespace accelslice
