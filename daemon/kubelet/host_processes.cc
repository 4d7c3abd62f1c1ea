#include "daemon/kubelet/host_processes.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace accelslice {
namespace {

using Fields = std::vector<absl::string_view>;

// None for a process that has ended.
std::vector<std::string> ReadLines(const HostRoot& root, int pid, absl::string_view file) {
  return absl::StrSplit(root.Read(absl::StrCat("/proc/", pid, "/", file)).value_or(""), '\n');
}

// On v1 only a hierarchy that the kubelet manages can be trusted, and it always manages memory.
std::string CgroupOf(const HostRoot& root, int pid) {
  std::string unified;
  for (const std::string& line : ReadLines(root, pid, "cgroup")) {
    const Fields fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const Fields controllers = absl::StrSplit(fields[1], ',');
    if (std::ranges::count(controllers, "memory") > 0) return std::string(fields[2]);
    if (fields[1].empty()) unified = std::string(fields[2]);
  }
  return unified;
}

}  // namespace

std::optional<std::string> PodOfProcess(const HostRoot& root, int pid) {
  constexpr std::string_view kPrefix = "pod";
  constexpr size_t kShortestUid = 32;  // That of a static pod.
  // Seen from another pod's cgroup namespace, the path starts with "/.." and may lack "kubepods".
  // The outermost pod counts, since a workload may be free to name the cgroups inside its own.
  const std::string cgroup = CgroupOf(root, pid);
  for (size_t at = cgroup.find(kPrefix); at != std::string::npos;
       at = cgroup.find(kPrefix, at + 1)) {
    const size_t start = at + kPrefix.size();
    const std::string uid =
        cgroup.substr(start, cgroup.find_first_not_of("0123456789abcdef-_", start) - start);
    if (uid.size() >= kShortestUid) return absl::StrReplaceAll(uid, {{"_", "-"}});
  }
  return std::nullopt;
}

std::optional<std::string> ContainerOfProcess(const HostRoot& root, int pid,
                                              const std::string& pod_uid) {
  constexpr size_t kSourceField = 3;
  for (const std::string& line : ReadLines(root, pid, "mountinfo")) {
    const Fields fields = absl::StrSplit(line, ' ');
    if (fields.size() <= kSourceField) continue;
    // The log is UID/containers/NAME/FILE in the kubelet's directory of pods.
    const Fields path = absl::StrSplit(fields[kSourceField], '/');
    const auto pod = std::ranges::find(path, absl::string_view(pod_uid));
    if (path.end() - pod >= 4 && pod[1] == "containers") return std::string(pod[2]);
  }
  return std::nullopt;
}

}  // namespace accelslice
