// Whether a card is fit for service, from the Xid errors that it reports and what the driver says
// should be done about it.
#pragma once

#include <chrono>
#include <optional>

#include "backends/nvidia/nvml.h"
#include "hal/device.h"

namespace accelslice::nvidia {

// One card's. It outlives sessions with NVML.
class HealthRecord {
 public:
  using Clock = std::chrono::steady_clock;

  // How long an Xid keeps a card out of service when the driver asks for nothing to be done.
  static constexpr std::chrono::minutes kQuietTime{5};

  // Ignores those that a program can cause on a sound card.
  void NoteXid(uint64_t xid, Clock::time_point now);
  Health Check(const Nvml& nvml, Handle card, Clock::time_point now);
  // As of the last check.
  bool awaits_reset() const { return awaits_reset_; }

 private:
  struct Xid {
    std::string text;
    Clock::time_point time;
  };

  std::optional<Xid> xid_;
  bool awaits_reset_ = false;
};

}  // namespace accelslice::nvidia
