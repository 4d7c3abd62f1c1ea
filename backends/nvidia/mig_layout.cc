#include "backends/nvidia/mig_layout.h"

#include <algorithm>
#include <bit>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace accelslice::nvidia {
namespace {

std::vector<int> FreeStarts(const MigProfile& profile, Places taken) {
  std::vector<int> starts = profile.starts;
  std::erase_if(starts, [&](int start) { return (PlacesAt(start, profile.size) & taken) != 0; });
  return starts;
}

// "<name> <core slices> <MiB> <size> <start>...".
std::optional<MigProfile> ParseProfile(absl::string_view text) {
  const std::vector<absl::string_view> words = absl::StrSplit(text, ' ');
  std::vector<int> numbers(words.size());
  for (size_t i = 1; i < words.size(); ++i) {
    if (!absl::SimpleAtoi(words[i], &numbers[i])) return std::nullopt;
  }
  if (words.size() < 5 || std::min({numbers[1], numbers[2], numbers[3]}) <= 0) return std::nullopt;
  return MigProfile{std::string(words[0]), numbers[1], Mebibytes(numbers[2]), numbers[3],
                    std::vector(numbers.begin() + 4, numbers.end())};
}

}  // namespace

Places PlacesAt(int64_t start, int64_t size) {
  if (start < 0 || size <= 0 || start > kMostPlaces - size) return ~Places();
  return ((Places{1} << size) - 1) << start;
}

std::string MigProfile::PartitionAt(int64_t start) const {
  return absl::StrCat("mig-", name, "-at-", start);
}

MigLayout::MigLayout(std::vector<MigProfile> profiles) : profiles_(std::move(profiles)) {
  std::ranges::sort(profiles_, {}, [](const MigProfile& profile) {
    return std::pair(profile.size, profile.core_slices);
  });
}

MigLayout MigLayout::Parse(const std::string& text) {
  std::vector<MigProfile> profiles;
  for (const absl::string_view entry : absl::StrSplit(text, ',')) {
    if (auto profile = ParseProfile(entry)) profiles.push_back(*std::move(profile));
  }
  return MigLayout(std::move(profiles));
}

std::string MigLayout::Format() const {
  return absl::StrJoin(profiles_, ",", [](std::string* text, const MigProfile& profile) {
    absl::StrAppend(text, profile.name, " ", profile.core_slices, " ", profile.memory.count(), " ",
                    profile.size, " ", absl::StrJoin(profile.starts, " "));
  });
}

const MigProfile& MigLayout::SmallestCover(const Request& request, const Device& device) const {
  const int64_t nominal = Mebibytes::FromGib(device.nominal_gib).count();
  // Memory comes in halves and quarters, but cores in sevenths, so they count only if asked for.
  const int core_slices =
      request.core_percent ? CoreSteps(request, device, whole().core_slices) : 1;
  for (const MigProfile& profile : profiles_) {
    if (request.memory.count() * whole().size <= nominal * profile.size &&
        core_slices <= profile.core_slices) {
      return profile;
    }
  }
  return whole();
}

std::optional<int> MigLayout::BestStart(const MigProfile& profile, Places taken) const {
  const std::vector<int> starts = FreeStarts(profile, taken);
  if (starts.empty()) return std::nullopt;
  return *std::ranges::max_element(starts, {}, [&](int start) {
    std::vector<size_t> room;
    for (auto other = profiles_.rbegin(); other != profiles_.rend(); ++other) {
      room.push_back(FreeStarts(*other, taken | PlacesAt(start, profile.size)).size());
    }
    return room;
  });
}

int MigLayout::UsablePlaces(Places taken) const {
  Places usable = 0;
  for (const MigProfile& profile : profiles_) {
    for (const int start : FreeStarts(profile, taken)) usable |= PlacesAt(start, profile.size);
  }
  return std::min(std::popcount(usable), whole().size);
}

}  // namespace accelslice::nvidia
