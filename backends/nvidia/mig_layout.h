// Where MIG instances can lie on a card. Its memory is a row of places, eight on most cards, and
// each profile may start only at some of them. Those starts also keep the cores from running out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hal/planner.h"

namespace accelslice::nvidia {

// A bit for each place.
using Places = uint64_t;
inline constexpr int kMostPlaces = 32;

// All of them for a range that no card has.
Places PlacesAt(int64_t start, int64_t size);

struct MigProfile {
  std::string PartitionAt(int64_t start) const;

  std::string name;  // Such as "1g.10gb".
  int core_slices = 0;
  Mebibytes memory;
  int size = 0;
  std::vector<int> starts;
};

// The profiles that slices may have on one card.
class MigLayout {
 public:
  explicit MigLayout(std::vector<MigProfile> profiles);
  // From the text that a device carries. Leaves out what is garbled.
  static MigLayout Parse(const std::string& text);
  std::string Format() const;

  bool empty() const { return profiles_.empty(); }
  const std::vector<MigProfile>& profiles() const { return profiles_; }
  // The rest is for a layout that is not empty.
  const MigProfile& whole() const { return profiles_.back(); }

  const MigProfile& SmallestCover(const Request& request, const Device& device) const;
  // Of the free starts, that which leaves the most room for the largest profiles.
  std::optional<int> BestStart(const MigProfile& profile, Places taken) const;
  // How many places further instances could still take.
  int UsablePlaces(Places taken) const;

 private:
  std::vector<MigProfile> profiles_;  // The smallest first.
};

}  // namespace accelslice::nvidia
