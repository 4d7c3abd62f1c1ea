// The ids that the kubelet is told of. Plain values.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace accelslice {

struct DeviceList {
  struct Entry {
    std::string id;
    bool healthy = true;
    std::optional<int> numa_node;
    auto operator<=>(const Entry&) const = default;
  };

  int Allocatable() const;
  // Sorts the entries, and keeps the first of each id.
  void Normalize();
  // Lists all of `wanted`, as far as it can in place of entries that are not in `wanted` or `kept`.
  void SwapIn(std::set<std::string> wanted, const DeviceList& kept);

  // Adds healthy entries of `spares` until `amount` are healthy, or none is left.
  void FillUp(int amount, const DeviceList& spares);

  // Adds `count` tokens: the lowest-numbered "<prefix><number>" that are not listed yet.
  void AddTokens(const std::string& prefix, int count);

  bool operator==(const DeviceList&) const = default;

  // Whether the ids are devices. Otherwise they are tokens, which only let the scheduler count.
  bool names_devices = false;
  std::vector<Entry> entries;
};

using DeviceLists = std::map<std::string, DeviceList>;  // By resource.

}  // namespace accelslice
