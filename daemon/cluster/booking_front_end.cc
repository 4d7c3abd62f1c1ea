#include "daemon/cluster/booking_front_end.h"

#include <algorithm>
#include <set>

#include "daemon/cluster/chosen_claim.h"
#include "daemon/ledger/occupancy.h"
#include "hal/status.h"

namespace accelslice {
namespace {

Snapshot Without(Snapshot snapshot, const std::set<DeviceId>& devices) {
  for (auto& [backend, fleet] : snapshot.fleets) {
    auto rest = std::make_shared<Fleet>(*fleet);
    std::erase_if(rest->devices, [&](const Device& device) { return devices.contains(device.id); });
    fleet = std::move(rest);
  }
  return snapshot;
}

}  // namespace

void BookingFrontEnd::AddOffers(const Snapshot& snapshot, Offers& offers) const {
  Occupancy occupancy(snapshot);
  std::set<DeviceId> booked;
  for (const auto& [resource, book] : BooksOf(snapshot, scheduler_)) {
    // The scheduler counts the room on each device, so the tokens need only not run out first.
    int free = 0;
    for (const auto& [device, booking] : book.entries) {
      booked.insert(device->id);
      const Occupied& occupied = *occupancy.Find(device->id);
      const int tenants =
          occupied.whole_holder != nullptr ? 1 : static_cast<int>(occupied.tenancy->slices.size());
      if (occupied.InService().ok()) free += std::max(0, booking.max_containers - tenants);
    }
    offers[resource].AddTokens("seat-", free);
  }
  stock_.AddOffers(Without(snapshot, booked), offers);
}

absl::StatusOr<Claim> BookingFrontEnd::ReadClaim(const Snapshot& snapshot,
                                                 const PodRecord& record) const {
  const Books books = BooksOf(snapshot, scheduler_);
  PodRecord unbooked = {record.pod, {}, record.lasting_containers};
  std::map<std::string, std::vector<Assignment>> booked;
  for (const Assignment& assignment : record.assignments) {
    (books.contains(assignment.resource) ? booked[assignment.resource] : unbooked.assignments)
        .push_back(assignment);
  }
  ASSIGN_OR_RETURN(Claim claim, stock_.ReadClaim(snapshot, unbooked));
  if (booked.empty()) return claim;

  ASSIGN_OR_RETURN(const PodObject pod,
                   Annotate(FindPod(api_, record.pod), "cannot read the pod's annotations"));
  claim.pod = pod.pod;
  for (const auto& [resource, assignments] : booked) {
    RETURN_IF_ERROR(AddChosen(pod, books.at(resource), assignments, claim));
  }
  return claim;
}

}  // namespace accelslice
