// Which pods still have processes. A pod's cgroup outlives kubelet restarts, API outages and forced
// deletion. Knows cgroup v1 and v2, and the names of both cgroup drivers. Not thread-safe.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/host_root.h"

namespace accelslice {

enum class IdleCgroup { kEmpty, kGone };
using IdlePods = std::map<std::string, IdleCgroup>;  // By UID.

class PodCgroups {
 public:
  explicit PodCgroups(absl::string_view cgroup_root) : root_(cgroup_root) {}

  // Those of `pod_uids` whose cgroup is gone or empty. One that cannot be read is not among them,
  // and it is an error if there is no kubepods cgroup to look in.
  absl::StatusOr<IdlePods> Idle(const std::set<std::string>& pod_uids);
  // The UIDs of all the pods that are not idle.
  absl::StatusOr<std::set<std::string>> Busy();

 private:
  using Visit = absl::FunctionRef<void(const std::string& uid, const std::string& cgroup)>;

  std::vector<std::string> FindKubepods() const;
  absl::Status ForEachPod(Visit visit);
  absl::Status ForEachPodUnder(const std::string& parent, Visit visit) const;
  bool IsEmpty(const std::string& cgroup) const;

  HostRoot root_;
  std::vector<std::string> kubepods_;
};

}  // namespace accelslice
