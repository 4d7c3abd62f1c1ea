#include "daemon/dra/pool_entries.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace accelslice {
namespace {

// With a dash between them, they make the 63 characters of a DNS label.
constexpr size_t kDeviceNameLength = 40;
constexpr size_t kOfferNameLength = 22;

// FNV-1a, because a name must be the same in every process and release.
uint32_t StableHash(absl::string_view text) {
  uint32_t hash = 2166136261;
  for (const unsigned char c : text) hash = (hash ^ c) * 16777619;
  return hash;
}

std::string InLabelCharacters(absl::string_view text) {
  std::string label = absl::AsciiStrToLower(text);
  std::ranges::replace_if(label, [](char c) { return !absl::ascii_isalnum(c); }, '-');
  return label;
}

// As much of `label` as leaves room for a hash of the text that it stands for.
std::string Hashed(const std::string& label, absl::string_view text, size_t length) {
  const std::string suffix = absl::StrCat("-", absl::Hex(StableHash(text), absl::kZeroPad8));
  return label.substr(0, length - suffix.size()) + suffix;
}

std::string NameOf(const DeviceId& id, const Offer& offer) {
  if (offer.name.empty()) return PoolNameOf(id);
  const std::string label = InLabelCharacters(offer.name);
  return absl::StrCat(
      PoolNameOf(id), "-",
      label.size() <= kOfferNameLength ? label : Hashed(label, offer.name, kOfferNameLength));
}

}  // namespace

std::string PoolNameOf(const DeviceId& id) {
  const std::string label = InLabelCharacters(id.str());
  const bool fits = label == id.str() && label.size() <= kDeviceNameLength && !label.ends_with('-');
  return fits ? label : Hashed(label, id.str(), kDeviceNameLength);
}

PoolEntries PoolEntries::Of(const DeviceState& state, bool sliced) {
  const Device& device = state.device();
  Offers offers;
  if (sliced && device.form != Form::kWhole && device.unsliceable.empty()) {
    offers = state.planner->OffersOf(*state.usage, state.host);
  }
  const bool takes_amounts = !offers.list.empty();
  const bool intact = state.usage->ForeignPartitions().empty();
  const bool may_go_whole = intact && device.form != Form::kSliced;
  if (std::ranges::count(offers.list, std::string(), &Offer::name) == 0 &&
      (takes_amounts ? intact : may_go_whole)) {
    offers.list.push_back({.memory = Mebibytes::FromGib(device.nominal_gib), .core_percent = 100});
  }

  PoolEntries entries{.counters = std::move(offers.counters)};
  for (Offer& offer : offers.list) {
    const bool own = offer.name.empty();
    if (own) offer.takes = entries.counters;
    std::string name = NameOf(device.id, offer);
    entries.list.push_back({std::move(name), std::move(offer), takes_amounts, own && may_go_whole});
  }
  return entries;
}

}  // namespace accelslice
