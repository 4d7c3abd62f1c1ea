#include "daemon/dra/claim_request.h"

#include <algorithm>

#include "daemon/base/random_name.h"
#include "daemon/cdi/specs.h"
#include "daemon/dra/claim_allocation.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// Keys of ContainerRequest::ids.
constexpr char kPoolEntry[] = "device";
constexpr char kShare[] = "share";
constexpr char kPods[] = "pods";

// No request can have this name, so the kubelet gives its spec only to containers that name none.
constexpr char kWholeClaim[] = "(whole claim)";
constexpr size_t kCdiNameBytes = 12;

std::string IdOf(const ContainerRequest& result, const std::string& key) {
  const auto ids = result.ids.find(key);
  return ids == result.ids.end() || ids->second.empty() ? "" : ids->second.front();
}

std::string CdiId(const std::string& name) { return absl::StrCat(kCdiKind, "=", name); }

}  // namespace

absl::StatusOr<AllocationRequest> NewClaimRequest(const Snapshot& snapshot,
                                                  const ClaimObject& claim) {
  ASSIGN_OR_RETURN(AllocationRequest request, ReadAllocation(snapshot, claim));
  std::map<std::string, std::string> cdi_names;  // By request.
  for (size_t i = 0; i < request.containers.size(); ++i) {
    ContainerRequest& result = request.containers[i];
    result.cdi_names = {
        cdi_names.try_emplace(result.name, RandomName(kCdiNameBytes)).first->second};
    result.ids[kPoolEntry] = {claim.results[i].device};
    if (!claim.results[i].share_id.empty()) result.ids[kShare] = {claim.results[i].share_id};
  }
  std::set<std::string> pods;
  for (const ObjectReference& pod : claim.pods) pods.insert(pod.uid);
  if (!pods.empty()) request.containers.front().ids[kPods].assign(pods.begin(), pods.end());
  if (cdi_names.size() > 1) request.combined_cdi_name = RandomName(kCdiNameBytes);
  return request;
}

bool IsSameAllocation(const AllocationRequest& request, const ClaimObject& claim) {
  return std::ranges::equal(request.containers, claim.results,
                            [](const ContainerRequest& held, const AllocationResult& now) {
                              return held.name == now.request.substr(0, now.request.find('/')) &&
                                     PoolEntryOf(held) == now.device &&
                                     IdOf(held, kShare) == now.share_id;
                            });
}

std::set<std::string> FirstPodsOf(const AllocationRequest& request) {
  std::set<std::string> pods;
  for (const ContainerRequest& result : request.containers) {
    if (const auto ids = result.ids.find(kPods); ids != result.ids.end())
      pods.insert(ids->second.begin(), ids->second.end());
  }
  return pods;
}

bool IsAnyUnfinished(const std::set<std::string>& pod_uids, const PodsByUid& pods) {
  return std::ranges::any_of(pod_uids, [&](const std::string& uid) {
    return pods.contains(uid) && !pods.at(uid).finished;
  });
}

std::vector<PreparedDevice> PreparedDevicesOf(const AllocationRequest& request) {
  std::vector<PreparedDevice> devices;
  std::set<std::string> answered;
  for (const ContainerRequest& result : request.containers) {
    devices.push_back({result.name, PoolEntryOf(result), IdOf(result, kShare)});
    for (const std::string& name : result.cdi_names) {
      if (answered.insert(name).second) devices.back().cdi_id = CdiId(name);
    }
  }
  if (!request.combined_cdi_name.empty() && !devices.empty()) {
    devices.push_back({kWholeClaim, devices.front().device, devices.front().share_id,
                       CdiId(request.combined_cdi_name)});
  }
  return devices;
}

std::string PoolEntryOf(const ContainerRequest& result) { return IdOf(result, kPoolEntry); }

DeviceId DeviceOf(const ContainerRequest& result) {
  return result.whole.empty() ? result.device.value_or(DeviceId()) : result.whole.front();
}

bool HoldsClaims(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.records->grants, [](const auto& entry) {
    return entry.second->request.front_end == FrontEnd::kDra;
  });
}

bool GivesDevicesToDra(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.backends,
                             [](const auto& entry) { return !entry.second->given_to_dra.empty(); });
}

}  // namespace accelslice
