// Pods that were evicted because they fit the node's totals but none of its devices. Until such a
// pod would fit, the node lists less than it asks, so that the scheduler does not send it back.
// Thread-safe.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

class UnplaceableRequests {
 public:
  // The pod's owner may be gone for good, and the room that is held back may suit larger pods.
  static constexpr std::chrono::minutes kLifetime{15};

  void Add(const AllocationRequest& request, TimePoint now);
  // Forgets the requests that were last added `kLifetime` ago. True if there were any.
  bool Expire(TimePoint now);

  // Lowers `free`, the room for slices by resource, and forgets the pods that would now fit.
  void Limit(const Snapshot& snapshot, std::map<std::string, Capacity>& free);

 private:
  struct Entry {
    AllocationRequest sizes;
    TimePoint added;
  };

  Mutex mutex_;
  std::vector<Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
