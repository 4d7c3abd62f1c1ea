// The part of a cgroup file system that tells whether a pod has processes.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "tests/sim/kubelet/pod.h"

namespace accelslice::sim {

struct CgroupLayout {
  enum class Version { kV1, kV2 };
  enum class Driver { kCgroupfs, kSystemd };

  Version version = Version::kV2;
  Driver driver = Driver::kSystemd;
};

class PodCgroups {
 public:
  PodCgroups(std::string root, CgroupLayout layout) : root_(std::move(root)), layout_(layout) {}

  // Makes the groups that a kubelet has before its first pod.
  absl::Status CreateParents() const;
  // Makes the pod's group if it is missing.
  absl::Status SetPopulated(const std::string& uid, QosClass qos, bool populated) const;
  absl::Status Remove(const std::string& uid, QosClass qos) const;

 private:
  std::string ParentPath(QosClass qos) const;
  std::string PodPath(const std::string& uid, QosClass qos) const;

  std::string root_;
  CgroupLayout layout_;
};

}  // namespace accelslice::sim
