#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "daemon/base/unix_socket.h"
#include "daemon/doctor/checks.h"
#include "daemon/inventory/configured_devices.h"
#include "daemon/kubelet/pod_cgroups.h"
#include "daemon/kubelet/takeover.h"
#include "hal/files.h"

namespace accelslice {
namespace {

using absl::StrCat;
using enum Verdict;
namespace fs = std::filesystem;

constexpr const char* kKubeletRoots[] = {"/var/lib/kubelet", "/var/lib/k0s/kubelet",
                                         "/var/snap/microk8s/common/var/lib/kubelet",
                                         "/var/data/kubelet"};

std::string Cause(const absl::Status& status) { return std::string(status.message()); }

// `api` is the directory that holds the socket, under the kubelet's root.
Finding FindKubeletSocket(const HostRoot& root, const std::string& path, const std::string& api,
                          const std::string& flag) {
  const absl::Status status = CheckSocketLives(path);
  if (status.ok()) return {"kubelet", kOk, "listens at " + path};
  if (absl::IsPermissionDenied(status)) return {"kubelet", kUnknown, Cause(status), "Run as root."};

  std::vector<std::string> tried;
  for (const char* kubelet_root : kKubeletRoots) {
    const std::string other = root.Path(StrCat(kubelet_root, "/", api, "/kubelet.sock"));
    if (other == path) continue;
    if (CheckSocketLives(other).ok()) {
      return {"kubelet", kFailure, StrCat(Cause(status), "; a kubelet listens at ", other),
              StrCat("Point ", flag, " there.")};
    }
    tried.push_back(other);
  }
  return {"kubelet", kFailure, StrCat(Cause(status), "; also tried ", absl::StrJoin(tried, ", ")),
          StrCat("Start the kubelet, or set ", flag, " to match its ", api, " directory.")};
}

void AddInheritedPods(const Checkpoint& checkpoint, const Snapshot& snapshot, Findings& findings) {
  for (const auto& [uid, assignments] : checkpoint) {
    for (const Assignment& assignment : assignments) {
      if (!IsInherited(snapshot, assignment)) continue;
      findings.push_back({"rivals", kWarning,
                          StrCat("pod ", uid, " has ", assignment.resource, " from another plugin"),
                          DevicesOf(snapshot, assignment).ok()
                              ? "Remove that plugin from this node. The pod can keep running."
                              : "Remove that plugin from this node, and end the pod: its device "
                                "cannot be traced, so the resource is withheld until then."});
    }
  }
}

}  // namespace

Findings CheckDrivers(const Snapshot& snapshot) {
  Findings findings;
  for (const auto& [backend, scanned] : snapshot.backends) {
    int healthy = 0;
    for (const Device& device : scanned->devices) {
      if (IsDisabled(device)) {
        findings.push_back(
            {"drivers", kOk, StrCat(device.id.str(), " is disabled by ", DisabledBy(device))});
        continue;
      }
      if (device.health.healthy()) {
        ++healthy;
        continue;
      }
      findings.push_back(
          {"drivers", kFailure,
           StrCat(device.id.str(), " is ", Name(device.health.state), ": ", device.health.reason),
           StrCat("Look for ", device.pci_address.ToString(),
                  " in the kernel's log, and check the vendor's driver and library.")});
    }
    for (const Problem& problem : scanned->problems) {
      if (healthy > 0 && !problem.unserved_card) {
        findings.push_back({"drivers", kWarning, problem.text,
                            "See the vendor's page in the manual. Healthy devices are served."});
        continue;
      }
      findings.push_back({"drivers", kFailure, problem.text,
                          StrCat("Install or repair the vendor's driver and library, or set "
                                 "backends.",
                                 backend, ".enabled to false.")});
    }
    if (!scanned->notice.empty()) {
      findings.push_back(
          {"drivers", kWarning, scanned->notice,
           StrCat("To leave them to that plugin, set backends.", backend, ".enabled to false.")});
    }
    if (healthy > 0) {
      findings.push_back({"drivers", kOk, StrCat(backend, ": healthy devices: ", healthy)});
    }
  }
  for (const auto& [id, cause] : ResourceClashes(snapshot.backends)) {
    findings.push_back({"drivers", kFailure, StrCat(id.str(), " ", cause),
                        "Correct the configuration. Until then the device is not offered."});
  }
  if (!findings.empty()) return findings;
  return {{"drivers", kWarning, "no accelerator was found",
           "If the node has one, load its kernel driver and check --host-root."}};
}

Findings CheckKubelet(const HostRoot& root, const std::string& device_plugin_dir,
                      const std::string& pod_resources_socket) {
  return {FindKubeletSocket(root, device_plugin_dir + "/kubelet.sock", "device-plugins",
                            "--device-plugin-dir"),
          FindKubeletSocket(root, pod_resources_socket, "pod-resources", "--pod-resources-socket")};
}

Findings CheckCgroups(const std::string& cgroup_root) {
  const absl::Status status = PodCgroups(cgroup_root).Idle({}).status();
  if (status.ok()) return {{"cgroups", kOk, "the pods' cgroups are under " + cgroup_root}};
  return {{"cgroups", kFailure, Cause(status),
           "Start the kubelet if it has never run. In a pod, mount the host's /sys/fs/cgroup."}};
}

Findings CheckRivals(const std::string& device_plugin_dir, const Snapshot& snapshot) {
  const absl::StatusOr<std::vector<std::string>> names = ListDirectory(device_plugin_dir);
  if (!names.ok()) {
    return {
        {"rivals", kUnknown, Cause(names.status()), "Run as root, and check --device-plugin-dir."}};
  }
  Findings findings;
  for (const std::string& name : *names) {
    const std::string path = StrCat(device_plugin_dir, "/", name);
    if (name == "kubelet.sock" || absl::StartsWith(name, "accelslice-")) continue;
    if (!CheckSocketLives(path).ok()) continue;
    findings.push_back({"rivals", kWarning, "another device plugin listens at " + path,
                        "If it serves the same accelerators, remove it from this node."});
  }
  const auto checkpoint = CheckpointFile(device_plugin_dir).Read();
  if (checkpoint.ok()) {
    AddInheritedPods(**checkpoint, snapshot, findings);
  } else if (!absl::IsNotFound(checkpoint.status())) {
    findings.push_back({"rivals", kUnknown, Cause(checkpoint.status()),
                        "Run as root. If the checkpoint is damaged, see the kubelet's log."});
  }
  if (!findings.empty()) return findings;
  return {{"rivals", kOk, "no other device plugin was found"}};
}

Findings CheckStateDirectory(const std::string& state_dir) {
  // The daemon makes a missing directory, so what counts then is the nearest one above it.
  std::error_code error;
  fs::path nearest = fs::absolute(state_dir, error);
  while (nearest.has_relative_path() && !fs::exists(nearest, error) && !error) {
    nearest = nearest.parent_path();
  }
  struct statvfs mount = {};
  if (access((nearest / ".").c_str(), W_OK) != 0 || statvfs(nearest.c_str(), &mount) != 0) {
    return {{"state", kFailure, Cause(ErrnoError("write in", nearest.native())),
             "Run as root, or set --state-dir to a writable directory that outlives a reboot."}};
  }
  if ((mount.f_flag & ST_NOEXEC) != 0) {
    return {{"state", kFailure, state_dir + " is on a noexec mount",
             "Remount it with exec, or move --state-dir: containers mount files from it."}};
  }
  return {{"state", kOk, state_dir + " can be written"}};
}

}  // namespace accelslice
