#include "backends/hip/core_steps.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice::hip {

std::string FormatRanges(const std::vector<int>& numbers) {
  std::string text;
  for (size_t first = 0; first < numbers.size();) {
    size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    absl::StrAppend(&text, text.empty() ? "" : ",", numbers[first]);
    if (last > first) absl::StrAppend(&text, "-", numbers[last]);
    first = last + 1;
  }
  return text;
}

absl::StatusOr<std::vector<int>> ParseRanges(absl::string_view text, int limit) {
  std::vector<int> numbers;
  for (const absl::string_view range : absl::StrSplit(text, ',')) {
    const size_t dash = range.find('-');
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(range.substr(0, dash), &first) ||
        !absl::SimpleAtoi(dash == range.npos ? range : range.substr(dash + 1), &last) ||
        first > last || last >= limit || (!numbers.empty() && first <= numbers.back())) {
      return absl::DataLossError(
          absl::StrCat(Excerpt(text), " is not an ascending list of numbers below ", limit));
    }
    numbers.resize(numbers.size() + (last - first + 1));
    std::iota(numbers.end() - (last - first + 1), numbers.end(), first);
  }
  return numbers;
}

CoreStepPool::CoreStepPool(int cores, int cores_per_step)
    : cores_per_step_(cores_per_step), used_(cores / cores_per_step) {}

int CoreStepPool::free() const {
  return static_cast<int>(std::count(used_.begin(), used_.end(), false));
}

absl::Status CoreStepPool::Reserve(absl::string_view ranges) {
  ASSIGN_OR_RETURN(const std::vector<int> cores, ParseRanges(ranges, total() * cores_per_step_));
  for (size_t first = 0; first < cores.size(); first += cores_per_step_) {
    const size_t last = first + cores_per_step_ - 1;
    if (cores[first] % cores_per_step_ != 0 || last >= cores.size() ||
        cores[last] - cores[first] >= cores_per_step_) {
      return absl::DataLossError(
          absl::StrCat(Excerpt(ranges), " is not made of whole groups of ", cores_per_step_));
    }
    used_[cores[first] / cores_per_step_] = true;
  }
  return absl::OkStatus();
}

std::vector<int> CoreStepPool::UsedCores() const {
  std::vector<int> cores;
  for (int core = 0; core < total() * cores_per_step_; ++core) {
    if (used_[core / cores_per_step_]) cores.push_back(core);
  }
  return cores;
}

std::vector<int> CoreStepPool::LowestFree(int steps) const {
  std::vector<int> cores;
  for (int step = 0; steps > 0; ++step) {
    if (used_[step]) continue;
    for (int i = 0; i < cores_per_step_; ++i) cores.push_back(step * cores_per_step_ + i);
    --steps;
  }
  return cores;
}

}  // namespace accelslice::hip
