// What a plugin of the kubelet tells operators about itself. Plain values.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "daemon/base/call_stats.h"
#include "daemon/ledger/grant.h"

namespace accelslice {

struct ResourceStatus {
  std::string name;
  int allocatable = 0;
  bool connected = false;
  int registrations = 0;
};

// A pod whose start was refused, and which the kubelet keeps trying.
struct WaitingPod {
  ObjectReference pod;
  std::optional<AllocationRequest> request;  // Empty if it could not be read.
  absl::Status reason;
  // Its first refusal, for people and for timers.
  absl::Time since;
  TimePoint steady_since;
  std::set<DeviceId> nominated;  // Where pods that are on their way out will leave room for it.
  bool leaving = false;          // It is about to be evicted.
};

struct PluginStatus {
  std::vector<ResourceStatus> resources;
  std::vector<WaitingPod> waiting;
  std::map<absl::string_view, CallStats::Totals> calls;  // By method.
};

}  // namespace accelslice
