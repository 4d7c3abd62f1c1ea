// Pods that were evicted because they fit the node's totals but none of its devices. Until such a
// pod would fit, the node offers less than it asks, so that the scheduler does not send it back.
// Thread-safe.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/base/mutex.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

class UnplaceableRequests {
 public:
  void Add(const AllocationRequest& request);

  // Lowers `free`, the room for slices by resource, and forgets the pods that would now fit.
  void Limit(const Snapshot& snapshot, std::map<std::string, Capacity>& free);

 private:
  Mutex mutex_;
  std::vector<AllocationRequest> requests_
      ABSL_GUARDED_BY(mutex_);  // Only the sizes of their slices.
};

}  // namespace accelslice
