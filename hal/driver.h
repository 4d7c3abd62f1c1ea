// The half of a backend that touches hardware. The daemon makes one call at a time and gives each
// a deadline, so a Driver needs no lock or retry loop. CardProbes keeps one card from hanging all.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "hal/device.h"
#include "hal/slice.h"

namespace accelslice {

// What an operator should know that is no one device's health: a card without a driver, a garbled
// file, a setting that the driver refused.
struct Problem {
  explicit Problem(absl::string_view cause, std::optional<PciAddress> card = std::nullopt)
      : text(cause), unserved_card(card) {}
  static Problem OfServedCard(const PciAddress& card, absl::string_view cause) {
    Problem problem(cause);
    problem.served_card = card;
    return problem;
  }

  bool operator==(const Problem&) const = default;

  std::string text;
  // The card that it keeps out of the scan's devices, if any.
  std::optional<PciAddress> unserved_card;
  // The one card among the scan's devices that it concerns, if any.
  std::optional<PciAddress> served_card;
};

struct ScanResult {
  std::vector<Device> devices;
  std::vector<Problem> problems;
  // The devices that Configure has yet to bring in line with the backend's Settings.
  std::set<DeviceId> unconfigured;
  // The vendor's library lists cards only as it starts, and lacks one that the host has now. The
  // daemon replaces the worker, with back-off, and keeps `devices` on offer meanwhile.
  bool needs_new_worker = false;
};

// Replaces bytes that are not UTF-8 in the texts that came from the hardware.
void MakeValidUtf8(ScanResult& scan);

class Driver {
 public:
  virtual ~Driver() = default;

  // Applies the backend's Settings to the hardware, where that disturbs none of the `held` devices.
  // The daemon calls it at first, and then while a scan has an unconfigured device that is not
  // held. The next Scan reports what was refused.
  virtual void Configure(const std::set<DeviceId>& /*held*/) {}

  // Lists and probes the devices. Called every few seconds, so it must be cheap. A host without
  // this vendor gives an empty result, and one bad device never hides the others. An error means
  // that nothing can be said of any device.
  virtual absl::StatusOr<ScanResult> Scan() = 0;

  // Makes `slice.partition`, so that the next Scan reports it. kAlreadyExists means that something
  // else has taken its place and nothing was changed. After another error, the next Scan tells
  // whether the partition exists.
  virtual absl::Status CreatePartition(const Device& device, const Slice& slice) = 0;

  // Destroys `slice.partition`. Succeeds if it is already gone.
  virtual absl::Status DestroyPartition(const Device& device, const Slice& slice) = 0;
};

}  // namespace accelslice
