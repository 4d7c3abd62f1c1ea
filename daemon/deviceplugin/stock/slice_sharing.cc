#include "daemon/deviceplugin/stock/slice_sharing.h"

#include <algorithm>

namespace accelslice {
namespace {

bool ShareAnId(const ContainerRequest& a, const ContainerRequest& b) {
  return std::ranges::any_of(a.ids, [&](const auto& entry) {
    const auto theirs = b.ids.find(entry.first);
    return theirs != b.ids.end() &&
           std::ranges::find_first_of(entry.second, theirs->second) != entry.second.end();
  });
}

// The lasting container whose slice must grow least, of those known to start after `init` ends.
// The last of equals wins, since app containers come after sidecars.
const ContainerRequest* Lender(const ContainerRequest& init,
                               std::span<const ContainerRequest> lasting,
                               std::span<const std::string> names) {
  const auto covered = [&](const ContainerRequest& lender) {
    return std::pair(std::min(init.request.memory, lender.request.memory),
                     std::min(init.request.core_percent, lender.request.core_percent));
  };
  const ContainerRequest* best = nullptr;
  bool starts_later = false;
  for (const ContainerRequest& container : lasting) {
    // A pod's last container is never a sidecar.
    starts_later |= ShareAnId(init, container) || container.name == names.back();
    if (!starts_later || !container.slice || container.resource != init.resource) continue;
    if (best == nullptr || covered(container) >= covered(*best)) best = &container;
  }
  return best;
}

// A slice all of whose users so far share an id with `init`.
std::optional<size_t> SliceOfOtherInits(const ContainerRequest& init,
                                        std::span<const ContainerRequest> containers) {
  for (const ContainerRequest& other : containers) {
    if (other.slice && std::ranges::all_of(containers, [&](const ContainerRequest& user) {
          return user.slice != other.slice || ShareAnId(init, user);
        })) {
      return other.slice;
    }
  }
  return std::nullopt;
}

}  // namespace

void ShareSlices(std::vector<ContainerRequest>& containers, std::span<const std::string> lasting) {
  const auto position = [&](const ContainerRequest& container) {
    const auto found = std::ranges::find(lasting, container.name);
    return found == lasting.end() ? -1 : found - lasting.begin();
  };
  std::ranges::stable_sort(containers, {}, [&](const ContainerRequest& container) {
    return std::pair(position(container), container.request.memory);
  });
  const auto first_lasting = std::ranges::upper_bound(containers, -1, {}, position);

  size_t slices = 0;
  for (ContainerRequest& container : std::span(first_lasting, containers.end())) {
    if (container.whole.empty()) container.slice = slices++;
  }
  // The largest init container first: it has ids in common with the most others.
  for (auto init = std::make_reverse_iterator(first_lasting); init != containers.rend(); ++init) {
    if (!init->whole.empty()) continue;
    const ContainerRequest* lender = Lender(*init, {first_lasting, containers.end()}, lasting);
    init->slice = lender != nullptr ? lender->slice : SliceOfOtherInits(*init, containers);
    if (!init->slice) init->slice = slices++;
  }
}

}  // namespace accelslice
