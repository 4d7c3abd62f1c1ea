// Evicts, on a thread of its own, the pods that the stock scheduler sent here in vain: those that a
// controller owns, have never started, and still find no room after a wait. Their replacements go
// to another node or stay Pending.
#pragma once

#include <map>
#include <string>
#include <thread>

#include "daemon/deviceplugin/device_plugin.h"
#include "daemon/deviceplugin/stock/unplaceable_requests.h"
#include "daemon/kube/cluster_cache.h"

namespace accelslice {

class Evictor {
 public:
  Evictor(Api& api, ClusterCache& cache, const Ledger& ledger, DevicePlugin& plugin,
          UnplaceableRequests& unplaceable, Problems& problems, const LiveConfig& config);
  ~Evictor();

 private:
  enum class Verdict { kSpared, kDoomed, kEvicted };

  absl::Status Review();
  absl::Status Judge(const WaitingPod& waiting);
  absl::Status Evict(const WaitingPod& waiting, const absl::Status& cause);

  Api& api_;
  ClusterCache& cache_;
  const Ledger& ledger_;
  DevicePlugin& plugin_;
  UnplaceableRequests& unplaceable_;
  Problems& problems_;
  const LiveConfig& config_;

  std::map<std::string, Verdict> verdicts_;  // By pod UID. Only the thread uses it.
  Alarm alarm_;
  std::thread thread_;
};

}  // namespace accelslice
