// Releases the claims that the kubelet will never unprepare, as when it has lost its state. A grant
// ends when the API server shows that no pod of this node may use the claim any more, and the
// cgroups show that none still does. Silence or an error never ends one.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/dra/claim_processes.h"
#include "daemon/kube/resource_api.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class ClaimGarbageCollector {
 public:
  // How long a claim without pods is left to the kubelet, and how often it is then looked at.
  static constexpr std::chrono::seconds kPeriod{5};
  // Kubelet 1.34 can take a minute to unprepare a claim. Until then it gives the old CDI names to a
  // new pod without asking, so a claim that still exists is left to it for this long.
  static constexpr std::chrono::seconds kPatienceWhileItExists{90};

  ClaimGarbageCollector(Loop& loop, std::string node_name, Ledger& ledger, ResourceApi& api,
                        ClusterCache& cache, ClaimProcesses& processes, Problems& problems);

  // Call when the claims or the pods change. Thread-safe.
  void Wake() { task_.Wake(); }

 private:
  struct HeldClaim {
    std::shared_ptr<const Grant> grant;
    std::set<std::string> pods;  // The UIDs of those that it was last seen to be reserved for.
    TimePoint due = kNever;      // kNever while one of them is unfinished.
    TimePoint unreserved_since = kNever;
    absl::Status problem;
  };

  TimePoint RunOnce(TimePoint now);
  absl::Status ReleaseIfUnused(const Snapshot& snapshot, HeldClaim& held, TimePoint now);

  const std::string node_name_;
  Ledger& ledger_;
  ResourceApi& api_;
  ClusterCache& cache_;
  ClaimProcesses& processes_;
  Problems& problems_;
  std::map<std::string, HeldClaim> claims_;  // By UID.
  Loop::Task& task_;
};

}  // namespace accelslice
