// Holds back a device whose memory stays in use after its last pod, until it is clean.
//
// An idle device is not empty, so its use is compared with a baseline: its last reading before the
// pod. A device without one is never held back. Nor is one whose pod has only just ended, since
// readings lag and the scheduler may have bound the next pod already. Nothing is saved.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class IdleMemoryWatcher {
 public:
  // A device is clean while it is at most this far above its baseline.
  static constexpr Mebibytes kMargin = Mebibytes::FromGib(1);
  // How long the memory must have stopped falling before the device is held back, and how long a
  // healthy device must give no reading before it is offered again.
  static constexpr std::chrono::seconds kGracePeriod{15};
  // The baseline may be wrong, so memory that no process accounts for is accepted after this.
  static constexpr std::chrono::hours kLongestUnexplainedHold{1};

  IdleMemoryWatcher(Loop& loop, Ledger& ledger);

  // Call after each scan, since the ledger tells nobody of new readings. Thread-safe.
  void Wake() { task_.Wake(); }

 private:
  struct Reading {
    Mebibytes used;
    std::map<int, Mebibytes> by_process;
  };
  // How a reading differs from the baseline.
  struct Excess {
    Mebibytes memory;
    Mebibytes of_new_processes;
    std::optional<int> largest_new_process;
  };
  struct History {
    std::optional<Reading> baseline;
    bool had_pod = false;  // Since the baseline was read.
    bool held_back = false;
    // When the excess was first seen or last fell, and what it was then.
    TimePoint steady_since = kNever;
    Mebibytes steady_excess;
    TimePoint silent_since = kNever;  // Since when it has been healthy but given no reading.
  };

  static std::optional<Reading> ReadingOf(const Device& device);
  static Excess Compare(const Reading& reading, const Reading& baseline);

  TimePoint RunOnce(TimePoint now);
  void CheckIdleDevice(const Device& device, History& history, TimePoint now);
  void Offer(const DeviceId& id, History& history);

  Ledger& ledger_;
  // Only the task uses these.
  std::map<std::string, std::shared_ptr<const BackendDevices>> last_scans_;
  std::map<DeviceId, History> histories_;

  Loop::Task& task_;
};

}  // namespace accelslice
