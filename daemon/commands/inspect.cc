// The commands that end by themselves: they look at the hardware, or ask the daemon.

#include <algorithm>
#include <iostream>

#include "backends/backends.h"
#include "daemon/commands/commands.h"
#include "daemon/doctor/checks.h"
#include "daemon/doctor/dra_checks.h"
#include "daemon/inventory/configured_devices.h"
#include "daemon/inventory/inventory.h"
#include "daemon/kube/api_client.h"
#include "daemon/status/client.h"
#include "daemon/status/render.h"
#include "daemon/status/report.h"
#include "hal/status.h"
#include "hal/utf8.h"

namespace accelslice {
namespace {

absl::StatusOr<api::Status> FetchStatus(const Flags& flags) {
  if (flags.listen_given && !flags.state_dir_given) return FetchStatusTcp(flags.listen);
  absl::StatusOr<api::Status> status = FetchStatusUnix(flags.AdminSocket());
  // The admin socket is root's; anybody may read the same over HTTP.
  if (status.ok() || (flags.state_dir_given && !flags.listen_given)) return status;
  return Annotate(FetchStatusTcp(flags.listen), status.status().message());
}

// The snapshot points into `backends`.
Snapshot Scan(const Flags& flags, const Config& config, std::span<const Backend> backends) {
  Mutex mutex;
  Snapshot snapshot;
  const LiveConfig live(config);
  Clock clock;
  Inventory inventory(backends, HostRoot(flags.host_root), live, clock,
                      [&](const std::shared_ptr<const BackendDevices>& scanned) {
                        const MutexLock lock(mutex);
                        snapshot.backends[scanned->backend] = scanned;
                      });
  inventory.ScanOnce();
  return snapshot;
}

Finding CheckConfig(const std::string& path, const absl::StatusOr<Config>& loaded) {
  if (loaded.ok() && !loaded->nodes_caveat.empty()) {
    return {"config", Verdict::kWarning, path + ": " + loaded->nodes_caveat,
            "Give the daemon API access and --node-name, and the doctor the daemon's flags."};
  }
  if (loaded.ok()) {
    return {"config", Verdict::kOk, path.empty() ? "no --config was given" : path + " is valid"};
  }
  return {"config", Verdict::kFailure, std::string(loaded.status().message()),
          "Correct the file. The other checks ran with the defaults."};
}

Findings TryDraAccess(const Flags& flags) {
  Clock clock;
  const auto api = ConnectApi(flags.kubeconfig, flags.node_name, clock);
  if (!api.ok()) return ExplainNoAccess(api.status());
  const auto resources = ConnectResourceApi(flags.kubeconfig, flags.node_name, clock);
  return resources.ok() ? CheckDraAccess(**api, **resources) : ExplainNoAccess(resources.status());
}

}  // namespace

absl::Status PrintDevices(const Flags& flags) {
  const std::vector<Backend> backends = AllBackends();
  ASSIGN_OR_RETURN(const Config config, LoadConfig(flags, backends));
  const Snapshot snapshot = Scan(flags, config, backends);
  api::Status status = Report(snapshot);
  // Nodes share a file, so the daemon's own status does not tell of these.
  for (const std::string& entry : UnmatchedEntries(config, snapshot.backends)) {
    status.add_notices(ValidUtf8(entry) + " matches no device on this node");
  }
  if (!config.nodes_caveat.empty()) status.add_notices(config.nodes_caveat);
  std::cout << (flags.output == Output::kJson ? RenderDevicesJson(status) : RenderDevices(status));
  return absl::OkStatus();
}

absl::Status Doctor(const Flags& flags) {
  const std::vector<Backend> backends = AllBackends();
  const absl::StatusOr<Config> config = LoadConfig(flags, backends);
  const Snapshot snapshot = Scan(flags, config.value_or(Config()), backends);
  const HostRoot root(flags.host_root);

  Findings findings = {CheckConfig(flags.config, config)};
  const auto add = [&](std::initializer_list<Findings> lists) {
    for (const Findings& more : lists) findings.insert(findings.end(), more.begin(), more.end());
  };
  add({CheckDrivers(snapshot),
       CheckKubelet(root, flags.device_plugin_dir, flags.pod_resources_socket),
       CheckCgroups(flags.cgroup_root), CheckRuntimes(root, flags.cdi_dir),
       CheckNodePermissions(root, snapshot), CheckRivals(flags.device_plugin_dir, snapshot),
       CheckStateDirectory(flags.state_dir)});
  if (std::ranges::any_of(snapshot.backends,
                          [](const auto& each) { return !each.second->given_to_dra.empty(); })) {
    add({CheckPluginRegistry(flags.PluginRegistryDir()), TryDraAccess(flags),
         CheckCdiForDra(findings)});
  }
  if (const auto status = FetchStatus(flags); status.ok()) add({CheckWaiting(*status)});
  std::cout << (flags.output == Output::kJson ? RenderFindingsJson(findings)
                                              : RenderFindings(findings));
  const auto failures = std::ranges::count(findings, Verdict::kFailure, &Finding::verdict);
  if (failures == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("failed checks: ", failures));
}

absl::Status Cordon(const Flags& flags) {
  ASSIGN_OR_RETURN(const std::string done,
                   PostCordon(flags.AdminSocket(), flags.operand, flags.reason));
  std::cout << done;
  return absl::OkStatus();
}

absl::Status Uncordon(const Flags& flags) {
  ASSIGN_OR_RETURN(const std::string done,
                   PostCordon(flags.AdminSocket(), flags.operand, std::nullopt));
  std::cout << done;
  return absl::OkStatus();
}

absl::Status Dismiss(const Flags& flags) {
  ASSIGN_OR_RETURN(const std::string done, PostDismiss(flags.AdminSocket(), flags.operand));
  std::cout << done;
  return absl::OkStatus();
}

absl::Status PrintSchedulerConfig(const Flags& flags) {
  const std::vector<Backend> backends = AllBackends();
  ASSIGN_OR_RETURN(const Config config, LoadConfig(flags, backends));
  const Snapshot snapshot = Scan(flags, config, backends);
  const HamiPools pools = HamiPoolsOf(snapshot, flags.scheduler);
  if (pools.empty()) {
    return absl::NotFoundError(
        "found no device that this scheduler knows; see `accelslice devices`");
  }
  std::cout << DeviceConfig(pools);
  return absl::OkStatus();
}

absl::Status PrintStatus(const Flags& flags) {
  ASSIGN_OR_RETURN(const api::Status status, FetchStatus(flags));
  std::cout << (flags.output == Output::kJson ? RenderJson(status) : RenderStatus(status));
  return absl::OkStatus();
}

}  // namespace accelslice
