#include "daemon/ledger/placement.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "daemon/ledger/occupancy.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// One slice that a pod needs, and the requests of the containers that take turns on it.
struct Need {
  Mebibytes Memory() const { return std::ranges::max(requests, {}, &Request::memory).memory; }

  // The smallest request that covers them all on a device of this size.
  Request Covering(Mebibytes device_size) const {
    Request covering = std::ranges::max(requests, {}, &Request::memory);
    if (std::ranges::count(requests, std::optional<int>(), &Request::core_percent) ==
        std::ssize(requests)) {
      return covering;
    }
    for (const Request& request : requests) {
      const int64_t proportional = 100 * request.memory.count() / device_size.count();
      covering.core_percent =
          std::max(covering.core_percent.value_or(1), request.core_percent.value_or(proportional));
    }
    return covering;
  }

  bool operator==(const Need&) const = default;

  std::string resource;
  std::vector<Request> requests;
  std::optional<DeviceId> device;
};

std::vector<Need> NeedsOf(const Claim& claim) {
  std::vector<Need> needs;
  for (const Holder& holder : claim.holders) {
    if (!holder.slice) continue;
    needs.resize(std::max(needs.size(), *holder.slice + 1));
    needs[*holder.slice].resource = holder.resource;
    needs[*holder.slice].device = holder.device;
    needs[*holder.slice].requests.push_back(holder.request);
  }
  return needs;
}

Mebibytes NominalSize(const Device& device) { return Mebibytes::FromGib(device.nominal_gib); }

absl::StatusOr<Slice> PlanOn(const Occupied& occupied, const Need& need) {
  RETURN_IF_ERROR(occupied.OpenToSlices());
  const Mebibytes size = NominalSize(occupied.device());
  if (need.Memory() > size) {
    return absl::ResourceExhaustedError(absl::StrCat("it has ", Describe(size), " in all"));
  }
  return occupied.planner->Plan(need.Covering(size), *occupied.tenancy, occupied.host);
}

// The devices that could be asked for `need`, the fullest first.
std::vector<Occupied*> Candidates(Occupancy& occupancy, const Need& need) {
  std::vector<std::pair<std::tuple<bool, int, bool, int>, Occupied*>> ranked;
  for (Occupied& occupied : occupancy.devices()) {
    const Device& device = occupied.device();
    if (device.resource != need.resource || need.device.value_or(device.id) != device.id) continue;
    const Capacity free = occupied.Remaining();
    // Let a card drain that a pod waits to have whole. Of two equals, spare the one that can still
    // be given whole.
    ranked.push_back(
        {{occupied.promised, free.memory_gib, device.form != Form::kSliced, free.core_percent},
         &occupied});
  }
  std::ranges::sort(ranked);
  std::vector<Occupied*> candidates;
  candidates.reserve(ranked.size());
  for (const auto& [rank, occupied] : ranked) candidates.push_back(occupied);
  return candidates;
}

absl::Status NoRoom(std::span<Occupied* const> candidates, const Need& need) {
  if (candidates.empty()) {
    return absl::UnavailableError(absl::StrCat("this node has no ", need.resource, " device now"));
  }
  Mebibytes largest;
  for (const Occupied* occupied : candidates) {
    largest = std::max(largest, NominalSize(occupied->device()));
  }
  if (need.Memory() > largest) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a slice lies on one device, and no device has ", Describe(need.Memory()),
        " (largest: ", Describe(largest), "); ask for less, or for whole ", need.resource));
  }
  const Occupied& most = *std::ranges::max(candidates, {}, [](const Occupied* occupied) {
    return std::pair(occupied->Remaining().memory_gib, occupied->OpenToSlices().ok());
  });
  const Capacity free = most.Remaining();
  const Request asked = need.Covering(largest);
  Request offered = {Mebibytes::FromGib(free.memory_gib)};
  if (asked.core_percent) offered.core_percent = free.core_percent;
  // Where sizes do not explain the refusal, the device's own reason does.
  const bool sizes_explain =
      most.OpenToSlices().ok() &&
      (asked.memory > offered.memory || asked.core_percent > offered.core_percent);
  return absl::ResourceExhaustedError(absl::StrCat(
      need.device ? "the chosen device does not have " : "no device has ", Describe(asked),
      " free (most: ", Describe(offered), " on ", most.device().id.str(), sizes_explain ? "" : "; ",
      sizes_explain ? "" : PlanOn(most, need).status().message(), "); waiting for a slice to end"));
}

// Best fit, largest slice first. It backtracks, because a pod's first slice can take the only room
// that its second would fit.
class Packer {
 public:
  Packer(Occupancy& occupancy, std::span<const Need> needs)
      : occupancy_(occupancy), needs_(needs), order_(needs.size()), slices_(needs.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](size_t i) { return needs[i].Memory(); });
  }

  absl::StatusOr<std::vector<Slice>> Pack() {
    if (Pack(0)) return std::move(slices_);
    if (needs_.size() == 1) return refusal_;
    return Annotate(refusal_, absl::StrCat("the pod's ", needs_.size(),
                                           " slices are placed together, and for one of them"));
  }

 private:
  bool Pack(size_t depth) {
    if (depth == order_.size()) return true;
    const Need& need = needs_[order_[depth]];
    const std::vector<Occupied*> candidates = Candidates(occupancy_, need);
    for (Occupied* occupied : candidates) {
      absl::StatusOr<Slice> slice = PlanOn(*occupied, need);
      if (!slice.ok()) continue;
      slices_[order_[depth]] = *std::move(slice);
      occupied->tenancy->slices.push_back(&slices_[order_[depth]]);
      if (Pack(depth + 1)) return true;
      occupied->tenancy->slices.pop_back();
      if (--backtracks_left_ < 0) break;
    }
    if (refusal_.ok()) refusal_ = NoRoom(candidates, need);
    return false;
  }

  Occupancy& occupancy_;
  std::span<const Need> needs_;
  std::vector<size_t> order_;
  std::vector<Slice> slices_;
  absl::Status refusal_;
  int backtracks_left_ = 1000;
};

absl::Status TakeWholeDevices(Occupancy& occupancy, const Promises& promises, const Claim& claim) {
  for (const Holder& holder : claim.holders) {
    for (const DeviceId& id : holder.whole) {
      Occupied* occupied = occupancy.Find(id);
      if (occupied == nullptr || occupied->device().resource != holder.resource) {
        return absl::NotFoundError(
            absl::StrCat("this node has no ", holder.resource, " device ", id.str()));
      }
      if (occupied->whole_holder == &claim.pod) continue;
      // A pod that another plugin started is already on its device, fit for service or not.
      const auto heir = promises.inherited.find(id);
      if (heir == promises.inherited.end() || heir->second != claim.pod.uid ||
          occupied->whole_holder != nullptr) {
        RETURN_IF_ERROR(Annotate(occupied->OpenWhole(), "waiting for a whole device"));
      }
      occupied->whole_holder = &claim.pod;
    }
  }
  return absl::OkStatus();
}

// A kubelet that has lost its checkpoint leaves out the containers that are running.
Grant Renewed(const Grant& held, const Claim& claim) {
  Grant grant = {claim, held.slices, held.addresses};
  for (const Holder& holder : held.claim.holders) {
    if (!holder.slice &&
        std::ranges::count(claim.holders, holder.container, &Holder::container) == 0) {
      grant.claim.holders.push_back(holder);
    }
  }
  return grant;
}

}  // namespace

absl::StatusOr<Grant> Place(const Snapshot& snapshot, const Claim& claim) {
  Occupancy occupancy(snapshot, claim.pod.uid);
  RETURN_IF_ERROR(TakeWholeDevices(occupancy, snapshot.promises, claim));

  const Grant* held = snapshot.GrantOf(claim.pod.uid);
  const std::vector<Need> needs = NeedsOf(claim);
  Grant grant = held != nullptr ? Renewed(*held, claim) : Grant{claim};
  if (grant.slices.empty()) {
    ASSIGN_OR_RETURN(grant.slices, Packer(occupancy, needs).Pack());
  } else if (NeedsOf(held->claim) != needs) {
    return absl::FailedPreconditionError(
        "the pod asks for other slices than it holds; delete it and create it again");
  }
  const auto locate = [&](const DeviceId& id) {
    if (const Occupied* occupied = occupancy.Find(id))
      grant.addresses[id] = occupied->device().pci_address;
  };
  for (const Holder& holder : claim.holders) std::ranges::for_each(holder.whole, locate);
  std::ranges::for_each(grant.slices, locate, &Slice::device);
  return grant;
}

}  // namespace accelslice
