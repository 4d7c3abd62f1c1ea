// What daemon_bench does to the daemon. Each function sets up simulated nodes of its own, and
// docs/performance.md gives its method.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace accelslice::sim {

struct Row {
  std::string name;
  const char* unit;  // Empty for a count.
  double figure;
  std::optional<double> baseline;
  std::optional<double> target;  // The most that the figure should be.
};

using Rows = absl::StatusOr<std::vector<Row>>;

Rows MeasureStart();
Rows MeasureRestart();
Rows MeasureAllocate();
Rows MeasureGroups();
Rows MeasurePreStart();
Rows MeasureVanishing();
Rows MeasureMemory();
Rows MeasureIdle();
Rows MeasureGrowth();
Rows CountLines();

}  // namespace accelslice::sim
