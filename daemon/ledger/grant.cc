#include "daemon/ledger/grant.h"

namespace accelslice {
namespace {

constexpr char kLeftBy[] = "left_by";

}  // namespace

Slice MakeLeftover(Slice slice, FrontEnd front_end) {
  if (front_end == FrontEnd::kDra) slice.attributes.Set(kLeftBy, "claim");
  return slice;
}

FrontEnd FrontEndOfLeftover(const Slice& leftover) {
  return leftover.attributes.Has(kLeftBy) ? FrontEnd::kDra : FrontEnd::kDevicePlugin;
}

Records Records::Of(FrontEnd front_end) const {
  Records part;
  for (const auto& [uid, grant] : grants) {
    if (grant->request.front_end == front_end)
      part.grants.emplace_hint(part.grants.end(), uid, grant);
  }
  for (const Slice& leftover : leftovers) {
    if (FrontEndOfLeftover(leftover) == front_end) part.leftovers.push_back(leftover);
  }
  if (front_end == FrontEnd::kDevicePlugin) part.cordons = cordons;
  return part;
}

void Records::Merge(Records other) {
  grants.merge(other.grants);
  leftovers.insert(leftovers.end(), other.leftovers.begin(), other.leftovers.end());
  cordons.merge(other.cordons);
}

}  // namespace accelslice
