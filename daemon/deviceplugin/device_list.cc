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

void DeviceList::SwapIn(std::set<std::string> wanted, const std::set<std::string>& kept) {
  std::vector<Entry*> spare;
  for (Entry& entry : entries) {
    if (wanted.erase(entry.id) == 0 && !kept.contains(entry.id)) spare.push_back(&entry);
  }
  for (const std::string& id : wanted) {
    if (spare.empty()) return;
    spare.back()->id = id;
    spare.pop_back();
  }
}

void DeviceList::KeepSizeOf(const DeviceList& before) {
  int missing = before.Allocatable() - Allocatable();
  if (missing <= 0) return;
  const std::unordered_set<std::string> listed = IdsOf(*this);
  for (const Entry& entry : before.entries) {
    if (entry.healthy && !listed.contains(entry.id) && missing-- > 0) entries.push_back(entry);
  }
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
