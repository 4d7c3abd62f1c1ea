// A backend's Driver, with a deadline on each call.
#pragma once

#include <chrono>

#include "absl/time/time.h"
#include "daemon/base/clock.h"
#include "hal/driver.h"

namespace accelslice {

struct Deadlines {
  Duration scan = std::chrono::seconds(5);
  // Within the 30 s that the kubelet gives PreStartContainer, with room for a scan on either side.
  Duration change = std::chrono::seconds(15);
};

// The error for a call that overran `deadline`.
inline absl::Status Overran(Duration deadline) {
  return absl::DeadlineExceededError("the driver did not answer within " +
                                     absl::FormatDuration(absl::FromChrono(deadline)));
}

class SupervisedDriver : public Driver {
 public:
  // Whether a call that overran may yet change the hardware. Until then no other driver may take
  // this one's place, or a partition could appear after its record is gone.
  virtual bool IsChangingHardware() = 0;
};

}  // namespace accelslice
