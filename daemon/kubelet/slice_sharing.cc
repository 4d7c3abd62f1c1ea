#include "daemon/kubelet/slice_sharing.h"

#include <algorithm>

namespace accelslice {
namespace {

bool ShareAnId(const Holder& a, const Holder& b) {
  return std::ranges::any_of(a.ids, [&](const auto& entry) {
    const auto theirs = b.ids.find(entry.first);
    return theirs != b.ids.end() &&
           std::ranges::find_first_of(entry.second, theirs->second) != entry.second.end();
  });
}

// The lasting container whose slice must grow least, of those known to start after `init` ends.
// The last of equals wins, since app containers come after sidecars.
const Holder* Lender(const Holder& init, std::span<const Holder> lasting,
                     std::span<const std::string> names) {
  const auto covered = [&](const Holder& lender) {
    return std::pair(std::min(init.request.memory, lender.request.memory),
                     std::min(init.request.core_percent, lender.request.core_percent));
  };
  const Holder* best = nullptr;
  bool starts_later = false;
  for (const Holder& holder : lasting) {
    // A pod's last container is never a sidecar.
    starts_later |= ShareAnId(init, holder) || holder.container == names.back();
    if (!starts_later || !holder.slice || holder.resource != init.resource) continue;
    if (best == nullptr || covered(holder) >= covered(*best)) best = &holder;
  }
  return best;
}

// A slice all of whose users so far share an id with `init`.
std::optional<size_t> SliceOfOtherInits(const Holder& init, std::span<const Holder> holders) {
  for (const Holder& other : holders) {
    if (other.slice && std::ranges::all_of(holders, [&](const Holder& user) {
          return user.slice != other.slice || ShareAnId(init, user);
        })) {
      return other.slice;
    }
  }
  return std::nullopt;
}

}  // namespace

void ShareSlices(std::vector<Holder>& holders, std::span<const std::string> lasting) {
  const auto position = [&](const Holder& holder) {
    const auto found = std::ranges::find(lasting, holder.container);
    return found == lasting.end() ? -1 : found - lasting.begin();
  };
  std::ranges::stable_sort(holders, {}, [&](const Holder& holder) {
    return std::pair(position(holder), holder.request.memory);
  });
  const auto first_lasting = std::ranges::upper_bound(holders, -1, {}, position);

  size_t slices = 0;
  for (Holder& holder : std::span(first_lasting, holders.end())) {
    if (holder.whole.empty()) holder.slice = slices++;
  }
  // The largest init container first: it has ids in common with the most others.
  for (auto init = std::make_reverse_iterator(first_lasting); init != holders.rend(); ++init) {
    if (!init->whole.empty()) continue;
    const Holder* lender = Lender(*init, {first_lasting, holders.end()}, lasting);
    init->slice = lender != nullptr ? lender->slice : SliceOfOtherInits(*init, holders);
    if (!init->slice) init->slice = slices++;
  }
}

}  // namespace accelslice
