#include "daemon/kubelet/advertiser.h"

#include <algorithm>

#include "daemon/ledger/occupancy.h"

namespace accelslice {
namespace {

constexpr auto kPauseInBurst = std::chrono::milliseconds(50);
constexpr auto kLongestBurst = std::chrono::milliseconds(500);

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
        // Under Volcano and HAMi, tokens with a CDI name stand for whole devices too.
        offer.names_devices =
            holder.cdi_names.empty() ||
            (!holder.whole.empty() && std::ranges::count(ids, holder.whole.front().str()) > 0);
        for (const std::string& id : ids) offer.entries.push_back({id});
      }
    }
  }
  for (auto& [resource, offer] : offers) offer.Normalize();
  front_end.AddOffers(snapshot, offers);
  for (auto& [resource, offer] : offers) offer.Normalize();
  return offers;
}

Advertiser::Advertiser(Ledger& ledger, const FrontEnd& front_end, const Allocator& allocator,
                       PodFinder& finder, Herald* herald, Publish publish)
    : ledger_(ledger),
      front_end_(front_end),
      allocator_(allocator),
      finder_(finder),
      publish_(std::move(publish)),
      pacer_(herald) {
  ledger.Subscribe([this] { Readvertise(); });
}

void Advertiser::Readvertise() {
  ++round_;
  alarm_.Ring();
}

void Advertiser::Start() {
  thread_ = std::thread([this, next = Advertise()]() mutable {
    while (alarm_.SleepUntil(next) && AwaitEndOfBurst()) next = Advertise();
  });
}

void Advertiser::Stop() {
  alarm_.Stop();
  if (thread_.joinable()) thread_.join();
}

// Each pod of a burst would have us build the lists again, only to hold them back.
bool Advertiser::AwaitEndOfBurst() {
  const Clock::time_point limit = Clock::now() + kLongestBurst;
  while (true) {
    const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
    if (snapshot->hardware_version != hardware_version_ || snapshot->records->cordons != cordons_) {
      return true;
    }
    const Clock::time_point end = std::min(allocator_.last_allocation() + kPauseInBurst, limit);
    if (Clock::now() >= end) return true;
    if (!alarm_.SleepUntil(end)) return false;
  }
}

Clock::time_point Advertiser::Advertise() {
  const uint64_t round = round_;
  // A device that has just been found may be in use already, and must not be offered even briefly.
  const absl::StatusOr<PodFinder::View> view = finder_.Look();
  const std::shared_ptr<const Snapshot> snapshot = view.ok() ? view->snapshot : ledger_.snapshot();
  if (view.ok()) checkpoint_ = view->checkpoint;
  hardware_version_ = snapshot->hardware_version;
  cordons_ = snapshot->records->cordons;
  Offers offers = MakeOffers(*snapshot, front_end_);

  FallPacer::Amounts falls;
  for (const auto& [resource, published] : published_) {
    const int amount = offers[resource].Allocatable();
    if (amount < published.Allocatable()) falls[resource] = amount;
  }
  const std::set<DeviceId> before = std::exchange(in_service_, InService(*snapshot));
  if (!std::ranges::includes(in_service_, before)) falls.clear();
  const bool holding = pacer_.Holds(falls, allocator_.last_allocation(), Clock::now());

  FallPacer::Amounts amounts;
  for (auto& [resource, offer] : offers) {
    const auto [published, is_new] = published_.try_emplace(resource);
    if (holding && falls.contains(resource)) {
      offer.KeepSizeOf(published->second);
      offer.Normalize();
    }
    withdrawals_.Soften(resource, published->second, *checkpoint_, Clock::now(), offer);
    amounts[resource] = offer.Allocatable();
    if (!is_new && published->second == offer) continue;
    publish_(resource, offer);
    published->second = std::move(offer);
  }
  pacer_.Published(amounts, Clock::now());
  backends_offered_ = snapshot->fleets.size();
  const Clock::time_point next_look = pacer_.next_look();
  if (next_look == Alarm::kNever) published_round_ = round;
  return std::min(next_look, withdrawals_.next_look());
}

}  // namespace accelslice
