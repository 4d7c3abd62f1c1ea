#include "tests/sim/kubelet/pod_cgroups.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "hal/status.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

// Guaranteed pods have no group of their own class.
std::string ClassName(QosClass qos) {
  return qos == QosClass::kBurstable ? "burstable" : "besteffort";
}

// A systemd slice repeats the names of its ancestors.
std::string SliceStem(QosClass qos) {
  return qos == QosClass::kGuaranteed ? "kubepods" : "kubepods-" + ClassName(qos);
}

}  // namespace

absl::Status PodCgroups::CreateParents() const {
  RETURN_IF_ERROR(MakeDirectories(ParentPath(QosClass::kBurstable)));
  RETURN_IF_ERROR(MakeDirectories(ParentPath(QosClass::kBestEffort)));
  if (layout_.version == CgroupLayout::Version::kV1) return absl::OkStatus();
  return PutFile(root_ + "/cgroup.controllers", "cpu memory pids\n");
}

absl::Status PodCgroups::SetPopulated(const std::string& uid, QosClass qos, bool populated) const {
  const int count = populated ? 1 : 0;
  if (layout_.version == CgroupLayout::Version::kV1) {
    return PutFile(PodPath(uid, qos) + "/pids.current", absl::StrCat(count, "\n"));
  }
  return PutFile(PodPath(uid, qos) + "/cgroup.events",
                 absl::StrCat("populated ", count, "\nfrozen 0\n"));
}

absl::Status PodCgroups::Remove(const std::string& uid, QosClass qos) const {
  return RemoveTree(PodPath(uid, qos));
}

std::string PodCgroups::ParentPath(QosClass qos) const {
  const bool systemd = layout_.driver == CgroupLayout::Driver::kSystemd;
  std::string top =
      absl::StrCat(root_, layout_.version == CgroupLayout::Version::kV1 ? "/pids" : "",
                   systemd ? "/kubepods.slice" : "/kubepods");
  if (qos == QosClass::kGuaranteed) return top;
  return absl::StrCat(top, "/", systemd ? SliceStem(qos) + ".slice" : ClassName(qos));
}

std::string PodCgroups::PodPath(const std::string& uid, QosClass qos) const {
  if (layout_.driver == CgroupLayout::Driver::kCgroupfs) return ParentPath(qos) + "/pod" + uid;
  return absl::StrCat(ParentPath(qos), "/", SliceStem(qos), "-pod",
                      absl::StrReplaceAll(uid, {{"-", "_"}}), ".slice");
}

}  // namespace accelslice::sim
