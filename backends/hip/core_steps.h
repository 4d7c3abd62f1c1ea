// Disjoint sets of cores, granted in steps: runs of consecutive cores that must stay together.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace accelslice::hip {

// Ascending numbers as "0-3,8,10-11".
std::string FormatRanges(const std::vector<int>& numbers);
// The reverse. The list must not be empty, and must ascend and stay below `limit`.
absl::StatusOr<std::vector<int>> ParseRanges(absl::string_view text, int limit);

// Which steps of one device are free. Cores after the last whole step are never granted.
class CoreStepPool {
 public:
  CoreStepPool(int cores, int cores_per_step);

  int total() const { return static_cast<int>(used_.size()); }
  int free() const;

  // Marks the cores in `ranges` as used. Fails unless they are whole steps of this device.
  absl::Status Reserve(absl::string_view ranges);
  // Ascending.
  std::vector<int> UsedCores() const;
  // The cores of the lowest `steps` free steps, ascending. That many must be free.
  std::vector<int> LowestFree(int steps) const;

 private:
  int cores_per_step_;
  std::vector<bool> used_;
};

}  // namespace accelslice::hip
