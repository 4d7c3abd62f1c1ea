// A claim as the ledger keeps it. The request has all that the kubelet is told, so that a repeated
// answer is the same, also from a later daemon.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/kube/api.h"
#include "daemon/kube/resource_objects.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// One entry of the answer to NodePrepareResources.
struct PreparedDevice {
  bool operator==(const PreparedDevice&) const = default;

  std::string request;
  std::string device;  // Its name in the pool.
  std::string share_id;
  std::string cdi_id;  // Only a request's first device has one, which stands for them all.
};

// With new CDI names, so that no container starts on what the runtime has cached of an earlier
// allocation.
absl::StatusOr<AllocationRequest> NewClaimRequest(const Snapshot& snapshot,
                                                  const ClaimObject& claim);

// Whether `request` was made from the allocation that `claim` has now.
bool IsSameAllocation(const AllocationRequest& request, const ClaimObject& claim);
// The UIDs of the pods that the claim was reserved for when `request` was made. Others may have
// joined them since.
std::set<std::string> FirstPodsOf(const AllocationRequest& request);
// A claim keeps its allocation for as long as it is reserved for a pod that has not finished.
bool IsAnyUnfinished(const std::set<std::string>& pod_uids, const PodsByUid& pods);

std::vector<PreparedDevice> PreparedDevicesOf(const AllocationRequest& request);
// The name in the pool, and the device, of one of a claim's results.
std::string PoolEntryOf(const ContainerRequest& result);
DeviceId DeviceOf(const ContainerRequest& result);

bool HoldsClaims(const Snapshot& snapshot);
bool GivesDevicesToDra(const Snapshot& snapshot);

}  // namespace accelslice
