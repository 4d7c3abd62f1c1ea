#include "daemon/kubectl/drainer.h"

#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "daemon/status/wording.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using absl::StrCat;

constexpr auto kPause = std::chrono::seconds(1);

// Their names, by the UID of the pod, or of a claim that no known pod uses.
using HolderNames = std::map<std::string, std::string>;

HolderNames HoldersOf(const std::vector<api::Device>& devices) {
  HolderNames holders;
  for (const api::Device& device : devices) {
    for (const api::Grant& grant : device.grants())
      holders[grant.pod_uid().empty() ? grant.claim_uid() : grant.pod_uid()] = HolderName(grant);
    if (const std::string& uid = device.inherited_by(); !uid.empty()) holders.emplace(uid, uid);
  }
  holders.erase("");
  return holders;
}

// The holders that are not on their way out already.
absl::StatusOr<std::vector<PodObject>> ListStayingPods(Api& api, const HolderNames& holders) {
  std::vector<PodObject> pods;
  if (holders.empty()) return pods;
  ASSIGN_OR_RETURN(const ObjectList<PodObject> on_node, api.pods().List());
  for (const auto& [uid, pod] : on_node.items) {
    if ((holders.contains(uid) || holders.contains(pod.static_uid)) && !pod.deleting &&
        !pod.finished)
      pods.push_back(pod);
  }
  return pods;
}

absl::Status CheckEvictable(const std::vector<PodObject>& pods, bool force) {
  std::vector<std::string> bare;
  for (const PodObject& pod : pods) {
    if (!pod.static_uid.empty()) {
      return absl::FailedPreconditionError(
          pod.pod.Describe() + " is a static pod, which no eviction ends; remove its manifest");
    }
    if (!pod.has_controller && !force) bare.push_back(pod.pod.Describe());
  }
  if (bare.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(StrCat(
      "no controller would replace ", absl::StrJoin(bare, ", "), "; --force evicts them too"));
}

absl::Status CheckNoUnlistedHolder(const std::vector<api::Device>& devices) {
  for (const api::Device& device : devices) {
    if (device.unlisted_holder().empty()) continue;
    return absl::FailedPreconditionError(StrCat(device.id(),
                                                " may still be in use: ", device.unlisted_holder(),
                                                "; end that pod yourself"));
  }
  return absl::OkStatus();
}

// A budget, a pod that has just changed, or a server or a daemon that is away.
bool MayPass(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsAborted(status) ||
         absl::IsUnavailable(status);
}

class Drainer {
 public:
  Drainer(const NodeAccess& node, const std::string& name, bool force)
      : node_(node), name_(name), force_(force) {}

  // OK once the devices are empty. What may pass is an error for which MayPass holds.
  absl::Status RunOnce() {
    ASSIGN_OR_RETURN(const api::Status status, node_.fetch_status());
    const absl::StatusOr<std::vector<api::Device>> devices = FindDevices(name_, status);
    // A daemon that has just started may have yet to scan.
    if (!devices.ok() && !status.ready()) return absl::UnavailableError("the daemon is not ready");
    RETURN_IF_ERROR(devices.status());
    for (const api::Device& device : *devices) {
      // Its pods' replacements would come back to it.
      if (!device.cordoned())
        return absl::FailedPreconditionError(device.id() + " is not cordoned");
    }
    const HolderNames holders = HoldersOf(*devices);
    if (holders.empty()) return CheckNoUnlistedHolder(*devices);
    RETURN_IF_ERROR(CheckNoPodJoins(*devices));

    ASSIGN_OR_RETURN(const std::vector<PodObject> pods, ListStayingPods(node_.api, holders));
    RETURN_IF_ERROR(CheckEvictable(pods, force_));
    for (const PodObject& pod : pods) RETURN_IF_ERROR(Evict(pod));
    std::set<std::string> names;
    for (const auto& [uid, name] : holders) names.insert(name);
    return absl::UnavailableError(StrCat(name_, " is held by ", absl::StrJoin(names, ", ")));
  }

  void SayOnce(const std::string& line) {
    if (said_.insert(line).second) node_.Say(line);
  }

 private:
  // The kubelet does not ask the daemon about a claim that is prepared, so no cordon keeps a
  // replacement off one that its controller's pods share.
  absl::Status CheckNoPodJoins(const std::vector<api::Device>& devices) {
    std::map<std::string, std::set<std::string>> users;
    for (const api::Device& device : devices) {
      for (const api::Grant& grant : device.grants()) {
        if (grant.claim_uid().empty() || grant.pod_uid().empty()) continue;
        users[grant.claim_uid()].insert(grant.pod_uid());
        const auto first = first_users_.find(grant.claim_uid());
        if (first == first_users_.end() || first->second.contains(grant.pod_uid())) continue;
        return absl::FailedPreconditionError(
            StrCat("claim ", grant.namespace_(), "/", grant.claim(), " keeps new pods on ",
                   device.id(), "; scale its workload down, and drain again"));
      }
    }
    first_users_.merge(users);
    return absl::OkStatus();
  }

  absl::Status Evict(const PodObject& pod) {
    const std::string name = pod.pod.Describe();
    const absl::Status evicted = node_.api.Evict(pod);
    if (evicted.ok()) {
      node_.Say("evicted ", name);
    } else if (MayPass(evicted)) {
      SayOnce(StrCat("cannot evict ", name, " yet: ", evicted.message()));
    } else if (!absl::IsNotFound(evicted)) {
      return Annotate(evicted, "cannot evict " + name);
    }
    return absl::OkStatus();
  }

  const NodeAccess& node_;
  const std::string name_;
  const bool force_;
  std::set<std::string> said_;
  std::map<std::string, std::set<std::string>> first_users_;  // Pods' UIDs, by their claim's.
};

}  // namespace

absl::Status DrainDevice(const NodeAccess& node, const std::string& name,
                         const DrainOptions& options) {
  Drainer drainer(node, name, options.force);
  const TimePoint start = node.clock.Now();
  for (absl::Status state; !(state = drainer.RunOnce()).ok(); node.clock.SleepFor(kPause)) {
    if (!MayPass(state)) return state;
    if (options.timeout > Duration() && node.clock.Now() - start >= options.timeout)
      return absl::DeadlineExceededError(StrCat("timed out: ", state.message()));
    drainer.SayOnce(StrCat("waiting: ", state.message()));
  }
  node.Say(name, " is drained");
  return absl::OkStatus();
}

absl::Status CheckMayDrain(Api& api, const std::vector<api::Device>& devices) {
  ASSIGN_OR_RETURN(const std::vector<PodObject> pods, ListStayingPods(api, HoldersOf(devices)));
  for (const PodObject& pod : pods) {
    if (absl::Status tried = api.CheckEviction(pod); absl::IsPermissionDenied(tried)) return tried;
  }
  return absl::OkStatus();
}

}  // namespace accelslice
