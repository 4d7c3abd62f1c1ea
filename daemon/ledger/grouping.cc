#include "daemon/ledger/grouping.h"

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <limits>
#include <tuple>
#include <utility>

#include "daemon/inventory/configured_devices.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// The exact search visits up to two to the power of this many sets.
constexpr size_t kMostFamiliesForExactSearch = 16;

// Outweighs any link, so that the search keeps together the devices that only work together.
constexpr int64_t kRefusedPairCost = int64_t{1} << 32;

using Costs = std::vector<std::vector<int64_t>>;

// Lower is better. What is left behind costs a constant, plus `inside`, less every member's cost
// to all devices. So among groups of equal `inside`, `left_behind` needs only that last term.
struct Rating {
  auto operator<=>(const Rating&) const = default;

  bool refused = false;
  int64_t inside = 0;
  int64_t left_behind = 0;
};

// Interchangeable devices, such as one card's partitions, that are no closer to any other device
// than to each other. The rating is concave in how many are taken from each family, so some best
// group takes at most one family in part.
struct Family {
  std::vector<size_t> members;
  int64_t cost_within = 0;
  int64_t cost_to_all = 0;    // From one member.
  int64_t cost_to_group = 0;  // From one member to the devices taken so far.
  int64_t taken = 0;
};

Costs CostMatrix(const Planner& planner, std::span<const Device* const> devices) {
  Costs costs(devices.size(), std::vector<int64_t>(devices.size()));
  for (size_t a = 0; a < devices.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      const bool refused = !planner.CheckGroup(std::array{devices[a], devices[b]}).ok();
      costs[a][b] = costs[b][a] =
          planner.LinkCost(*devices[a], *devices[b]) + (refused ? kRefusedPairCost : 0);
    }
  }
  return costs;
}

bool SameFamily(const Costs& costs, size_t a, size_t b) {
  for (size_t other = 0; other < costs.size(); ++other) {
    if (other == a || other == b) continue;
    if (costs[a][other] != costs[b][other] || costs[a][other] < costs[a][b]) return false;
  }
  return true;
}

// Sorts the devices that are not required into families.
std::vector<Family> FindFamilies(const Costs& costs, const std::vector<bool>& required) {
  std::vector<Family> families;
  for (size_t device = 0; device < costs.size(); ++device) {
    if (required[device]) continue;
    const auto known = std::ranges::find_if(families, [&](const Family& family) {
      return SameFamily(costs, family.members.front(), device);
    });
    if (known != families.end()) {
      known->cost_within = costs[known->members.front()][device];
      known->members.push_back(device);
      continue;
    }
    Family& family = families.emplace_back(Family{.members = {device}});
    for (size_t other = 0; other < costs.size(); ++other) {
      family.cost_to_all += costs[device][other];
      if (required[other]) family.cost_to_group += costs[device][other];
    }
  }
  return families;
}

// Finds the best group around the required devices.
class Search {
 public:
  Search(const Planner& planner, std::span<const Device* const> devices, std::vector<bool> required)
      : planner_(planner),
        devices_(devices),
        required_(std::move(required)),
        costs_(CostMatrix(planner, devices)),
        families_(FindFamilies(costs_, required_)) {}

  std::vector<const Device*> Run(int64_t size) {
    const int64_t count = size - std::ranges::count(required_, true);
    if (count <= 0) return DevicesOf(required_);
    if (families_.size() <= kMostFamiliesForExactSearch) {
      TryAll(0, count, {});
    } else {
      for (Family& seed : families_) GrowFrom(seed, count, {});
    }
    return best_;
  }

 private:
  static Rating With(Rating rating, const Family& family, int64_t count) {
    rating.inside += count * family.cost_to_group + count * (count - 1) / 2 * family.cost_within;
    rating.left_behind -= count * family.cost_to_all;
    return rating;
  }

  // A negative `count` gives devices back.
  void Take(Family& family, int64_t count) {
    family.taken += count;
    const std::vector<int64_t>& row = costs_[family.members.front()];
    for (Family& other : families_) other.cost_to_group += count * row[other.members.front()];
  }

  // Keeps the group that `count` of `last` would complete, if it is the best yet.
  void Finish(const Family& last, int64_t count, Rating rating) {
    rating = With(rating, last, count);
    if (rating >= best_rating_) return;
    std::vector<bool> chosen = required_;
    for (const Family& family : families_) {
      const int64_t taken = &family == &last ? count : family.taken;
      for (const size_t member : std::span(family.members).first(taken)) chosen[member] = true;
    }
    std::vector<const Device*> group = DevicesOf(chosen);
    rating.refused = !planner_.CheckGroup(group).ok();
    if (rating >= best_rating_) return;
    best_rating_ = rating;
    best_ = std::move(group);
  }

  std::vector<const Device*> DevicesOf(const std::vector<bool>& chosen) const {
    std::vector<const Device*> group;
    for (size_t index = 0; index < devices_.size(); ++index) {
      if (chosen[index]) group.push_back(devices_[index]);
    }
    return group;
  }

  // Every set of whole families from `first` on, completed from any one other family.
  void TryAll(size_t first, int64_t missing, Rating rating) {
    for (size_t index = 0; index < families_.size(); ++index) {
      Family& family = families_[index];
      const int64_t size = std::ssize(family.members);
      if (family.taken > 0) continue;
      if (size >= missing) {
        Finish(family, missing, rating);
      } else if (index >= first) {
        const Rating grown = With(rating, family, size);
        Take(family, size);
        TryAll(index + 1, missing - size, grown);
        Take(family, -size);
      }
    }
  }

  // Takes `family`, then goes on with whichever is closest to the group.
  void GrowFrom(Family& family, int64_t missing, Rating rating) {
    const int64_t size = std::ssize(family.members);
    if (size >= missing) return Finish(family, missing, rating);
    rating = With(rating, family, size);
    Take(family, size);
    const auto closest = std::ranges::min_element(families_, {}, [&](const Family& next) {
      const int64_t shortfall = std::max<int64_t>(0, missing - size - std::ssize(next.members));
      return std::tuple(next.taken, next.cost_to_group, shortfall, -next.cost_to_all);
    });
    if (closest->taken == 0) GrowFrom(*closest, missing - size, rating);
    Take(family, -size);
  }

  const Planner& planner_;
  const std::span<const Device* const> devices_;
  const std::vector<bool> required_;
  const Costs costs_;
  std::vector<Family> families_;
  std::vector<const Device*> best_;
  Rating best_rating_{.refused = true, .inside = std::numeric_limits<int64_t>::max()};
};

}  // namespace

std::vector<const Device*> BestGroup(const Planner& planner,
                                     std::span<const Device* const> available,
                                     std::span<const Device* const> required, size_t size) {
  const auto is_required = [&](const Device* device) {
    return std::ranges::count(required, device) > 0;
  };
  const auto comes_first = [&](const Device* device) {
    return !device->integrated || is_required(device);
  };
  // Integrated devices only make up a group that takes all the others.
  const bool falls_short = std::cmp_less(std::ranges::count_if(available, comes_first), size);
  std::vector<const Device*> candidates;
  std::vector<bool> chosen;
  for (const Device* device : available) {
    if (!falls_short && !comes_first(device)) continue;
    candidates.push_back(device);
    chosen.push_back(falls_short ? comes_first(device) : is_required(device));
  }
  return Search(planner, candidates, std::move(chosen)).Run(static_cast<int64_t>(size));
}

absl::Status CheckGroup(const Snapshot& snapshot, std::span<const DeviceId> ids) {
  const Planner* planner = nullptr;
  std::vector<const Device*> devices;
  for (const DeviceId& id : ids) {
    ASSIGN_OR_RETURN(const Snapshot::Found found, snapshot.Find(id));
    planner = found.planner;
    devices.push_back(found.device);
    // After a rename, one resource can list two kinds for as long as its earlier pods run.
    if (VendorResourceOf(*found.device) != VendorResourceOf(*devices.front())) {
      return absl::InvalidArgumentError(
          absl::StrCat(ids.front().str(), " and ", id.str(),
                       " are of different kinds, and cannot work together"));
    }
  }
  const absl::Status checked = devices.empty() ? absl::OkStatus() : planner->CheckGroup(devices);
  return checked.ok() ? checked : absl::InvalidArgumentError(checked.message());
}

}  // namespace accelslice
