// Without the feature gates, the API server drops a claim's amounts before anybody sees them, and a
// claim for a slice gets a whole device. So there every pod with a whole device gets an event.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/kube/cluster_cache.h"
#include "daemon/kube/resource_objects.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class WholeDeviceWarner {
 public:
  // Empty while they are not known.
  using Features = std::function<std::optional<DraFeatures>()>;

  WholeDeviceWarner(Loop& loop, const Ledger& ledger, Api& api, const ClusterCache& cache,
                    Features features, Problems& problems);

  // Call when the claims, the pods or the features change. Thread-safe.
  void Wake() { task_.Wake(); }

 private:
  TimePoint RunOnce(TimePoint now);
  absl::Status WarnPodsOf(const Grant& claim, const PodsByUid& pods, const std::string& gates);

  const Ledger& ledger_;
  Api& api_;
  const ClusterCache& cache_;
  const Features features_;
  Problems& problems_;
  // The pods that ran before this daemon did, which the one before has warned.
  std::optional<std::set<std::string>> earlier_pods_;
  std::set<std::pair<std::string, std::string>> warned_;  // The UIDs of a pod and a claim.
  Loop::Task& task_;
};

}  // namespace accelslice
