#include "daemon/kubelet/stock_front_end.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "daemon/config/config.h"
#include "daemon/kubelet/slice_sharing.h"
#include "daemon/kubelet/takeover.h"
#include "daemon/ledger/occupancy.h"
#include "hal/status.h"

namespace accelslice {
namespace {

void OfferWhole(const Occupied& occupied, Offer& offer) {
  const Device& device = occupied.device();
  offer.names_devices = true;
  const auto held = std::ranges::find(offer.entries, device.id.str(), &Offer::Entry::id);
  if (held != offer.entries.end()) {
    held->numa_node = device.numa_node;
  } else if (const bool open = occupied.OpenWhole().ok();
             open || (!occupied.InService().ok() && !occupied.whole_holder)) {
    offer.entries.push_back({device.id.str(), open, device.numa_node});
  }
}

// One holder for each container and whole-device resource.
absl::StatusOr<std::vector<Holder>> ReadHolders(const Snapshot& snapshot,
                                                std::span<const Assignment> assignments) {
  std::map<std::pair<std::string, std::string>, Holder> holders;
  for (const Assignment& assignment : assignments) {
    absl::string_view resource = assignment.resource;
    const bool memory = absl::ConsumeSuffix(&resource, kMemorySuffix);
    const bool cores = !memory && absl::ConsumeSuffix(&resource, kCoreSuffix);
    Holder& holder = holders[{assignment.container, std::string(resource)}];
    holder.container = assignment.container;
    holder.resource = std::string(resource);
    holder.ids[assignment.resource] = assignment.ids;
    if (assignment.receipt_is_cdi_name) holder.cdi_names.push_back(assignment.receipt);

    const int count = static_cast<int>(assignment.ids.size());
    if (memory) {
      holder.request.memory = Mebibytes::FromGib(count);
    } else if (cores) {
      holder.request.core_percent = count;
    } else {
      ASSIGN_OR_RETURN(holder.whole, DevicesOf(snapshot, assignment));
    }
  }
  std::vector<Holder> list;
  list.reserve(holders.size());
  for (auto& [key, holder] : holders) list.push_back(std::move(holder));
  return list;
}

absl::Status CheckForm(const Holder& holder) {
  const std::string memory = absl::StrCat(holder.resource, kMemorySuffix);
  const std::string cores = absl::StrCat(holder.resource, kCoreSuffix);
  const auto refuse = [&](const auto&... pieces) {
    return absl::InvalidArgumentError(
        absl::StrCat("container ", holder.container, " asks for ", pieces...));
  };
  const Request& request = holder.request;
  if (!holder.whole.empty()) {
    if (request == Request()) return absl::OkStatus();
    return refuse("a whole device and a slice together; ask either for {", holder.resource,
                  ": 1} or for {", memory, ": 16, ", cores, ": 25}");
  }
  if (request.memory == Mebibytes()) {
    return refuse("cores alone; a slice needs memory too, as in {", memory, ": 16, ", cores, ": ",
                  request.core_percent.value_or(0), "}");
  }
  if (request.core_percent > 100) {
    return refuse(*request.core_percent, " of ", cores,
                  "; a slice lies on one device, so ask for at most 100, or for whole ",
                  holder.resource);
  }
  return absl::OkStatus();
}

}  // namespace

void StockFrontEnd::AddOffers(const Snapshot& snapshot, Offers& offers) const {
  Occupancy occupancy(snapshot);
  std::map<std::string, Capacity> free;
  for (const Occupied& occupied : occupancy.devices()) {
    const Device& device = occupied.device();
    if (device.form != Form::kSliced) OfferWhole(occupied, offers[device.resource]);
    if (device.form == Form::kWhole || !device.unsliceable.empty()) continue;
    const Capacity remaining = occupied.Remaining();
    free[device.resource].memory_gib += remaining.memory_gib;
    free[device.resource].core_percent += remaining.core_percent;
  }
  dead_ends_.Limit(snapshot, free);
  for (const auto& [resource, capacity] : free) {
    offers[absl::StrCat(resource, kMemorySuffix)].AddTokens("gib-", capacity.memory_gib);
    offers[absl::StrCat(resource, kCoreSuffix)].AddTokens("pct-", capacity.core_percent);
  }
}

absl::StatusOr<Claim> StockFrontEnd::ReadClaim(const Snapshot& snapshot,
                                               const PodRecord& record) const {
  Claim claim = {record.pod};
  ASSIGN_OR_RETURN(claim.holders, ReadHolders(snapshot, record.assignments));
  for (const Holder& holder : claim.holders) RETURN_IF_ERROR(CheckForm(holder));
  ShareSlices(claim.holders, record.lasting_containers);
  return claim;
}

}  // namespace accelslice
