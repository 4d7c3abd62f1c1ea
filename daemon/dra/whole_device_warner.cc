#include "daemon/dra/whole_device_warner.h"

#include "absl/strings/str_join.h"
#include "daemon/kube/resource_api.h"
#include "hal/status.h"

namespace accelslice {

WholeDeviceWarner::WholeDeviceWarner(Loop& loop, const Ledger& ledger, Api& api,
                                     const ClusterCache& cache, Features features,
                                     Problems& problems)
    : ledger_(ledger),
      api_(api),
      cache_(cache),
      features_(std::move(features)),
      problems_(problems),
      task_(loop.Add({.name = "warning pods of whole devices", .may_block = true},
                     std::bind_front(&WholeDeviceWarner::RunOnce, this))) {}

TimePoint WholeDeviceWarner::RunOnce(TimePoint now) {
  const std::string gates = MissingGates(features_().value_or(DraFeatures{true, true}));
  if (!cache_.watches_pods() || (earlier_pods_ && gates.empty())) return kNever;
  const PodsByUid pods = cache_.WatchedPods();
  if (!earlier_pods_) {
    earlier_pods_.emplace();
    for (const auto& [uid, pod] : pods) {
      if (!pod.pending) earlier_pods_->insert(uid);
    }
  }
  if (gates.empty() || pods.empty()) return kNever;
  std::erase_if(warned_, [&](const auto& entry) { return !pods.contains(entry.first); });
  absl::Status status;
  for (const auto& [uid, grant] : ledger_.snapshot()->GrantsOf(FrontEnd::kDra)) {
    if (task_.Continue()) status.Update(WarnPodsOf(*grant, pods, gates));
  }
  problems_.Report("DRA: warning pods of whole devices", status);
  return status.ok() ? kNever : now + std::chrono::seconds(10);
}

absl::Status WholeDeviceWarner::WarnPodsOf(const Grant& claim, const PodsByUid& pods,
                                           const std::string& gates) {
  std::vector<std::string> devices;
  for (const ContainerRequest& result : claim.request.containers) {
    for (const DeviceId& id : result.whole) devices.push_back(id.str());
  }
  if (devices.empty()) return absl::OkStatus();
  const ObjectReference& owner = claim.request.owner;
  for (const auto& [uid, object] : pods) {
    if (!object.Uses(owner) || earlier_pods_->contains(uid) || warned_.contains({uid, owner.uid}))
      continue;
    RETURN_IF_ERROR(api_.RecordEvent(
        {object.pod, "WholeDevice",
         absl::StrCat("claim ", owner.name, " has the whole of ", absl::StrJoin(devices, " and "),
                      ": the cluster lacks ", gates,
                      ", so any memory and cores that the claim asked for are ignored")}));
    warned_.insert({uid, owner.uid});
  }
  return absl::OkStatus();
}

}  // namespace accelslice
