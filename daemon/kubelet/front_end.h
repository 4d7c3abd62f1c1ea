// What depends on the cluster's scheduler: which resources the kubelet is offered, and what a pod's
// ids for them mean. Thread-safe.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/kubelet/checkpoint.h"
#include "daemon/kubelet/offer.h"
#include "daemon/kubelet/pod_resources.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// All that the kubelet says of one pod's use of our resources.
struct PodRecord {
  Pod pod;
  std::vector<Assignment> assignments;
  // Its sidecars and app containers in starting order. Empty if none of them has an assignment.
  std::vector<std::string> lasting_containers;
};

class FrontEnd {
 public:
  virtual ~FrontEnd() = default;

  // Extends `offers`, which has the ids of placed pods, by what can still be placed.
  virtual void AddOffers(const Snapshot& snapshot, Offers& offers) const = 0;

  // What the pod asks for, or why that cannot be given in this form.
  virtual absl::StatusOr<Claim> ReadClaim(const Snapshot& snapshot,
                                          const PodRecord& record) const = 0;
};

}  // namespace accelslice
