#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/cdi/needs_cdi.h"
#include "daemon/doctor/checks.h"
#include "daemon/doctor/runtime_config.h"
#include "daemon/ledger/container_access.h"

namespace accelslice {
namespace {

constexpr char kCheck[] = "permissions";
constexpr char kRuntimeRemedy[] =
    "Set device_ownership_from_security_context = true in the container runtime";

bool Allows(const struct stat& file, mode_t bits) { return (file.st_mode & bits) == bits; }

// A node from Allocate keeps the host's owner and mode. One from CDI is the container user's.
std::optional<Finding> FindClosedNode(const HostRoot& root, const Snapshot& snapshot,
                                      const Device& device, bool has_cdi) {
  if (!device.health.healthy()) return std::nullopt;
  const absl::StatusOr<ContainerEdits> edits = WholeDeviceEdits(snapshot, {&device.id, 1});
  if (!edits.ok() || (has_cdi && BeyondAllocate(*edits).nodes == edits->nodes)) return std::nullopt;
  for (const DeviceNode& node : edits->nodes) {
    struct stat file;
    if (node.number || stat(root.Path(node.host_path).c_str(), &file) != 0 ||
        Allows(file, S_IROTH | S_IWOTH)) {
      continue;
    }
    return Finding{
        kCheck, Verdict::kWarning,
        absl::StrFormat("%s has mode %04o and group %d, so a pod that has a whole %s and does not "
                        "run as root may be unable to open it",
                        node.host_path, file.st_mode & ALLPERMS, file.st_gid, device.resource),
        Allows(file, S_IRGRP | S_IWGRP)
            ? absl::StrCat(kRuntimeRemedy, ", or add ", file.st_gid,
                           " to the pod's securityContext.supplementalGroups.")
            : absl::StrCat(kRuntimeRemedy, ".")};
  }
  return std::nullopt;
}

}  // namespace

Findings CheckNodePermissions(const HostRoot& root, const Snapshot& snapshot) {
  const auto configs = ReadRuntimeConfigs(root);
  const auto every_runtime = [&](bool (*holds)(const RuntimeConfig&)) {
    return !configs.empty() && std::ranges::all_of(configs, [&](const auto& entry) {
      return entry.second.ok() && holds(*entry.second);
    });
  };
  if (every_runtime([](const RuntimeConfig& config) { return config.gives_nodes_to_user; })) {
    return {{kCheck, Verdict::kOk, "the runtime gives device nodes to a pod's runAsUser"}};
  }
  const bool has_cdi =
      every_runtime([](const RuntimeConfig& config) { return config.cdi == true; });
  Findings findings;
  for (const auto& [backend, scanned] : snapshot.backends) {
    std::set<std::string> reported;
    for (const Device& device : scanned->devices) {
      const std::optional<Finding> finding = FindClosedNode(root, snapshot, device, has_cdi);
      if (finding && reported.insert(device.resource).second) findings.push_back(*finding);
    }
  }
  if (!findings.empty()) return findings;
  return {{kCheck, Verdict::kOk, "no device node is closed to a pod that does not run as root"}};
}

}  // namespace accelslice
