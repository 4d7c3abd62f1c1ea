// What the DRA front end tells operators about itself. Plain values.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "daemon/base/call_stats.h"
#include "daemon/ledger/grant.h"

namespace accelslice {

// A claim that could not be prepared yet, and which the kubelet keeps trying.
struct WaitingClaim {
  ObjectReference claim;
  absl::Status reason;
  absl::Time since;  // Its first refusal.
};

struct DraStatus {
  bool active = false;            // It has a device or a claim. If not, it has no socket either.
  bool registered = false;        // The kubelet has accepted it.
  bool published = false;         // The ResourceSlices are as they should be.
  std::string whole_only_reason;  // Why no slices are published; empty if they are.
  std::vector<WaitingClaim> waiting;
  std::map<absl::string_view, CallStats::Totals> calls;  // By method.
};

}  // namespace accelslice
