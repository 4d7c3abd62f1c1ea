// With `preemptForPriority`, makes room for a waiting pod by evicting pods of lower priority. The
// scheduler cannot do that well, since it sees the node's totals and not which pod is on which
// device.
#pragma once

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/config/live_config.h"
#include "daemon/deviceplugin/waiting_pods.h"
#include "daemon/kube/api.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class Preemptor {
 public:
  Preemptor(Loop& loop, Api& api, const Ledger& ledger, WaitingPods& waiting, Problems& problems,
            const LiveConfig& config);

 private:
  using Pods = std::map<std::string, PodObject>;  // By the UID that the kubelet knows.

  TimePoint RunOnce(TimePoint now);
  // Adds to `preempting` the pods for which room is being made.
  absl::Status MakeRoom(std::set<std::string>& preempting);
  // The victims for one pod, all of which their disruption budgets allow to go.
  absl::StatusOr<std::set<std::string>> FindVictims(const Snapshot& snapshot,
                                                    const AllocationRequest& request,
                                                    const Pods& pods);
  absl::Status Evict(const PodObject& victim, const PodObject& preemptor);

  Api& api_;
  const Ledger& ledger_;
  WaitingPods& waiting_;
  Problems& problems_;
  const LiveConfig& config_;
  Loop::Task& task_;
};

}  // namespace accelslice
