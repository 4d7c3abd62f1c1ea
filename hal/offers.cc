#include "hal/offers.h"

#include "absl/strings/str_cat.h"

namespace accelslice {

// A function of a coarser split takes all of a counter of its own, of which every function of the
// finer splits needs a little.
Offers OfferFunctions(std::span<const EqualSplit> splits, Mebibytes nominal_memory) {
  if (splits.empty()) return {};
  const int most = splits.front().functions;
  Offers offers{.counters = {{"functions", most}}};
  for (const EqualSplit& split : splits) {
    const size_t finer = offers.list.size();
    for (int function = 1; function <= split.functions; ++function) {
      Offer offer{.name = absl::StrCat(function, "-of-", split.functions),
                  .shape = split.shape,
                  .memory = Mebibytes(nominal_memory.count() / split.functions),
                  .core_percent = split.core_percent,
                  .takes = {{"functions", 1}}};
      if (finer > 0) offers.counters[offer.name] = offer.takes[offer.name] = most;
      for (Offer& other : std::span(offers.list).first(finer)) other.takes[offer.name] = 1;
      offers.list.push_back(std::move(offer));
    }
  }
  return offers;
}

}  // namespace accelslice
