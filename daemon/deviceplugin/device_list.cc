#include "daemon/deviceplugin/device_list.h"

#include <algorithm>
#include <unordered_set>

namespace accelslice {
namespace {

std::unordered_set<std::string> IdsOf(const DeviceList& list) {
  std::unordered_set<std::string> ids;
  for (const DeviceList::Entry& entry : list.entries) ids.insert(entry.id);
  return ids;
}

}  // namespace

int DeviceList::Allocatable() const {
  return static_cast<int>(std::ranges::count(entries, true, &Entry::healthy));
}

void DeviceList::Normalize() {
  const auto by_id = [](const Entry& a, const Entry& b) { return a.id < b.id; };
  // Mostly, a few entries have been added to many that are sorted.
  const auto added = std::ranges::is_sorted_until(entries, by_id);
  std::ranges::stable_sort(added, entries.end(), by_id);
  std::ranges::inplace_merge(entries, added, by_id);
  // Containers of one pod share ids, and so do a new pod and one that has not quite ended.
  const auto repeats = std::ranges::unique(entries, {}, &Entry::id);
  entries.erase(repeats.begin(), repeats.end());
}

void DeviceList::SwapIn(std::set<std::string> wanted, const DeviceList& kept) {
  const std::unordered_set<std::string> kept_ids = IdsOf(kept);
  std::vector<size_t> spare;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (wanted.erase(entries[i].id) == 0 && !kept_ids.contains(entries[i].id)) spare.push_back(i);
  }
  for (const std::string& id : wanted) {
    if (spare.empty()) {
      entries.push_back({id});
    } else {
      entries[spare.back()].id = id;
      spare.pop_back();
    }
  }
}

void DeviceList::FillUp(int amount, const DeviceList& spares) {
  int missing = amount - Allocatable();
  if (missing <= 0) return;
  const std::unordered_set<std::string> listed = IdsOf(*this);
  for (const Entry& entry : spares.entries) {
    if (entry.healthy && !listed.contains(entry.id) && missing-- > 0) entries.push_back(entry);
  }
  Normalize();
}

void DeviceList::AddTokens(const std::string& prefix, int count) {
  const std::unordered_set<std::string> listed = IdsOf(*this);
  entries.reserve(entries.size() + count);
  for (int number = 0; count > 0; ++number) {
    std::string id = prefix + std::to_string(number);
    if (listed.contains(id)) continue;
    entries.push_back({std::move(id)});
    --count;
  }
}

}  // namespace accelslice
