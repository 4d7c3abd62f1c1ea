// Clocks and gauges that read a device plugin from outside.
#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/sim/kubelet/node.h"

namespace accelslice::sim {

using Action = std::function<absl::Status()>;

// Durations in milliseconds.
class Samples {
 public:
  // Adds the time that `action` takes.
  absl::Status Time(const Action& action);
  // Adds the time from the start of `action` until the kubelet has the list that makes `done` hold
  // for the numbers of healthy ids.
  absl::Status TimeUntilListed(Node& node, const Action& action,
                               const std::function<bool(Limits)>& done);

  // These need at least one sample.
  double Median() const { return Percentile(50); }
  double Percentile(size_t percent) const;

 private:
  std::vector<double> milliseconds_;
};

// Both add up a process and its workers.
absl::StatusOr<double> PssMebibytes(const Process& process);
absl::StatusOr<double> CpuSeconds(const Process& process);

}  // namespace accelslice::sim
