#include "daemon/kubelet/pod_cgroups.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// The systemd driver spells a cgroup "kubepods-burstable-pod<UID with _>.slice", where the cgroupfs
// driver has "pod<UID>". This returns the latter for both.
std::string PlainName(absl::string_view name) {
  if (!absl::ConsumeSuffix(&name, ".slice")) return std::string(name);
  return absl::StrReplaceAll(name.substr(name.rfind('-') + 1), {{"_", "-"}});
}

absl::StatusOr<std::vector<std::string>> Children(const HostRoot& root, const std::string& cgroup) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(root.Path(cgroup), error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code vanished;
    if (entry->is_directory(vanished)) names.push_back(entry->path().filename());
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list " + root.Path(cgroup));
  return names;
}

}  // namespace

absl::StatusOr<IdlePods> PodCgroups::Idle(const std::set<std::string>& pod_uids) {
  IdlePods pods;
  for (const std::string& uid : pod_uids) pods[uid] = IdleCgroup::kGone;
  RETURN_IF_ERROR(ForEachPod([&](const std::string& uid, const std::string& cgroup) {
    const auto pod = pods.find(uid);
    if (pod == pods.end()) return;
    pod->second = IdleCgroup::kEmpty;
    if (!IsEmpty(cgroup)) pods.erase(pod);
  }));
  return pods;
}

absl::StatusOr<std::set<std::string>> PodCgroups::Busy() {
  std::set<std::string> pods;
  RETURN_IF_ERROR(ForEachPod([&](const std::string& uid, const std::string& cgroup) {
    if (!IsEmpty(cgroup)) pods.insert(uid);
  }));
  return pods;
}

absl::Status PodCgroups::ForEachPod(Visit visit) {
  if (kubepods_.empty()) kubepods_ = FindKubepods();
  if (kubepods_.empty()) {
    return absl::NotFoundError(absl::StrCat("there is no kubepods cgroup under ", root_.Path("/"),
                                            "; point --cgroup-root at the host's cgroups"));
  }
  absl::Status status;
  for (const std::string& kubepods : kubepods_) status.Update(ForEachPodUnder(kubepods, visit));
  if (!status.ok()) kubepods_.clear();
  return status;
}

std::vector<std::string> PodCgroups::FindKubepods() const {
  // On v1 the pids hierarchy comes first: only it counts processes of other PID namespaces.
  for (const char* hierarchy : {"/pids", "/memory", ""}) {
    std::vector<std::string> level = {hierarchy};
    std::vector<std::string> found;
    // A kubelet with a cgroup root of its own, as in kind, nests kubepods a level or two down.
    for (int depth = 0; depth < 4 && found.empty(); ++depth) {
      for (const std::string& parent : std::exchange(level, {})) {
        for (const auto& name : Children(root_, parent).value_or(std::vector<std::string>())) {
          (PlainName(name) == "kubepods" ? found : level)
              .push_back(absl::StrCat(parent, "/", name));
        }
      }
    }
    if (!found.empty()) return found;
  }
  return {};
}

absl::Status PodCgroups::ForEachPodUnder(const std::string& parent, Visit visit) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> children, Children(root_, parent));
  for (const std::string& child : children) {
    const std::string cgroup = absl::StrCat(parent, "/", child);
    const std::string name = PlainName(child);
    if (name == "burstable" || name == "besteffort")
      RETURN_IF_ERROR(ForEachPodUnder(cgroup, visit));
    if (absl::StartsWith(name, "pod")) visit(name.substr(3), cgroup);
  }
  return absl::OkStatus();
}

bool PodCgroups::IsEmpty(const std::string& cgroup) const {
  if (const auto events = root_.Read(cgroup + "/cgroup.events"); events.ok()) {
    return absl::StrContains(*events, "populated 0");
  }
  if (const auto count = root_.Read(cgroup + "/pids.current"); count.ok()) return *count == "0";

  const absl::StatusOr<std::string> processes = root_.Read(cgroup + "/cgroup.procs");
  if (!processes.ok() || !processes->empty()) return false;
  const auto children = Children(root_, cgroup);
  return children.ok() && std::ranges::all_of(*children, [&](const std::string& child) {
           return IsEmpty(absl::StrCat(cgroup, "/", child));
         });
}

}  // namespace accelslice
