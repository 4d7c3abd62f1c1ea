// Tells whether any process may still be using a claim. Neither the kubelet's word nor the API
// server's is enough: after a forced delete both drop a pod whose containers still run.
// Thread-safe.
#pragma once

#include <map>
#include <set>
#include <string>

#include "daemon/base/mutex.h"
#include "daemon/kube/cluster_cache.h"
#include "daemon/kubelet/pod_cgroups.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

class ClaimProcesses {
 public:
  ClaimProcesses(ClusterCache& cache, const std::string& cgroup_root)
      : cache_(cache), cgroups_(cgroup_root) {}

  // Notes which of `pods` use each claim. A pod is remembered until it is both deleted and idle.
  void Remember(const Snapshot& snapshot, const PodsByUid& pods);

  // These two are kUnavailable, and name the pod, while one has processes.

  // For a claim that the kubelet has given up. Looks at the pods that are known to have used it,
  // and needs no API server.
  absl::Status CheckKnownPodsIdle(const Snapshot& snapshot, const Grant& claim);
  // For any other claim. A deleted pod may have used it unseen, so all of those count as well.
  absl::Status CheckAllPodsIdle(const Snapshot& snapshot, const Grant& claim);

 private:
  ClusterCache& cache_;
  Mutex mutex_;
  PodCgroups cgroups_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::set<std::string>> pods_by_claim_ ABSL_GUARDED_BY(mutex_);  // UIDs.
};

}  // namespace accelslice
