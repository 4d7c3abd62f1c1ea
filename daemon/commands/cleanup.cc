// `accelslice cleanup`: takes the place of a daemon that is gone, and removes what it has left.

#include <filesystem>
#include <iostream>

#include "absl/strings/str_join.h"
#include "backends/backends.h"
#include "daemon/base/atomic_file.h"
#include "daemon/base/printable.h"
#include "daemon/commands/commands.h"
#include "daemon/dra/claim_processes.h"
#include "daemon/inventory/inventory.h"
#include "daemon/kube/api_client.h"
#include "daemon/ledger/ledger.h"
#include "daemon/ledger/recovery.h"
#include "daemon/ledger/state_file.h"
#include "daemon/selftest/idle_devices.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// By name, since --state-dir could be a directory that holds other things too. The lock is last.
constexpr const char* kStateFiles[] = {"admin.sock",
                                       "claims.json",
                                       "cordons.json",
                                       "devices.json",
                                       "last-good-config.yaml",
                                       "limiter",
                                       "node-annotations.json",
                                       "node-labels.json",
                                       "selftest",
                                       "state.json",
                                       "successor",
                                       "lock"};

void Say(absl::string_view line) { std::cout << Printable(line) << "\n" << std::flush; }

absl::StatusOr<std::unique_ptr<StateFile>> TakeLock(const Flags& flags) {
  // This finds a daemon that has another --state-dir, too.
  const std::vector<std::string> live = selftest::FindPluginSockets(flags.device_plugin_dir).ours;
  absl::StatusOr<std::unique_ptr<StateFile>> state =
      live.empty() ? StateFile::Open(flags.state_dir)
                   : absl::UnavailableError("a daemon listens at " + live.front());
  if (!absl::IsUnavailable(state.status())) return state;
  return absl::UnavailableError(absl::StrCat(state.status().message(), "; stop it first"));
}

absl::Status CheckPodsEnded(const Flags& flags, const Snapshot& snapshot) {
  const Grants grants = snapshot.GrantsOf(FrontEnd::kDevicePlugin);
  if (grants.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::set<std::string> busy,
                   Annotate(PodCgroups(flags.cgroup_root).Busy(), "cannot tell which pods run"));
  std::set<std::string> holders;
  for (const auto& [uid, grant] : grants) {
    if (busy.contains(uid)) holders.insert(grant->request.owner.Describe());
  }
  if (holders.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError("these pods still hold devices: " +
                                       absl::StrJoin(holders, ", "));
}

// Only the API server knows which pods use a claim.
absl::Status CheckClaimsEnded(const Flags& flags, const Snapshot& snapshot, Clock& clock) {
  const Grants grants = snapshot.GrantsOf(FrontEnd::kDra);
  if (grants.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::unique_ptr<Api> api,
                   Annotate(ConnectApi(flags.kubeconfig, flags.node_name, clock),
                            "cannot tell which claims are in use"));
  ClusterCache cache(*api);
  ClaimProcesses processes(cache, flags.cgroup_root);
  for (const auto& [uid, grant] : grants) {
    RETURN_IF_ERROR(Annotate(processes.CheckAllPodsIdle(snapshot, *grant),
                             "claim " + grant->request.owner.Describe() + " may be in use"));
  }
  return absl::OkStatus();
}

// With --force, `obstacle` is only told.
absl::Status UnlessForced(const Flags& flags, const absl::Status& obstacle,
                          absl::string_view consequence) {
  if (obstacle.ok()) return obstacle;
  if (!flags.force) {
    return absl::FailedPreconditionError(
        absl::StrCat(obstacle.message(), "; --force would ", consequence));
  }
  Say(absl::StrCat("going on by force: ", obstacle.message()));
  return absl::OkStatus();
}

// A partition that cannot be destroyed stays in the ledger, for another try.
absl::Status DestroyLeftovers(const Flags& flags, Ledger& ledger) {
  const std::shared_ptr<const Snapshot> snapshot = ledger.snapshot();
  absl::Status first_failure;
  for (const Slice& leftover : snapshot->records->leftovers) {
    const std::string name = absl::StrCat(leftover.partition, " of ", leftover.device.str());
    const absl::Status status = Annotate(ledger.DestroyLeftover(leftover), "cannot remove " + name);
    if (status.ok()) Say("removed " + name);
    const bool is_present = snapshot->Find(leftover.device).ok();
    first_failure.Update(is_present ? status : UnlessForced(flags, status, "forget it"));
  }
  return first_failure;
}

// Those that a killed daemon has left.
absl::Status RemoveSockets(const std::string& directory) {
  for (const std::string& name : ListDirectory(directory).value_or(std::vector<std::string>())) {
    if (name.starts_with("accelslice-") && name.ends_with(".sock"))
      RETURN_IF_ERROR(RemovePath(absl::StrCat(directory, "/", name)));
  }
  return absl::OkStatus();
}

absl::Status RemoveFiles(const Flags& flags, SpecDirectory& specs) {
  for (const FrontEnd front_end : {FrontEnd::kDevicePlugin, FrontEnd::kDra}) {
    for (const std::string& name : specs.List(front_end)) RETURN_IF_ERROR(specs.Remove(name));
  }
  RETURN_IF_ERROR(RemovePath(flags.FeaturesDir() + "/accelslice"));
  RETURN_IF_ERROR(RemoveSockets(flags.device_plugin_dir));
  RETURN_IF_ERROR(RemoveSockets(flags.PluginRegistryDir()));
  // Each spec took its own files along. Container runtimes have directories of this name too.
  std::error_code not_empty;
  std::filesystem::remove(flags.state_dir + "/containers", not_empty);
  for (const char* name : kStateFiles) {
    for (const char* suffix : {".tmp", ".damaged", ".damaged.tmp", ""})
      RETURN_IF_ERROR(RemovePath(absl::StrCat(flags.state_dir, "/", name, suffix)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Cleanup(const Flags& flags) {
  const std::vector<Backend> backends = AllBackends();
  ASSIGN_OR_RETURN(const Config config, StartingConfig(flags, backends));
  ASSIGN_OR_RETURN(const std::unique_ptr<StateFile> state, TakeLock(flags));

  Clock clock;
  Loop loop(clock);
  UnreadSpecs unread(loop);
  const HostRoot root(flags.host_root);
  SpecDirectory specs(flags.cdi_dir, flags.state_dir, root, LimiterImages(), unread);
  ASSIGN_OR_RETURN(StateFile::Loaded stored, state->Load());
  stored.damage.Update(RecoverGrants(specs, stored.records));
  RETURN_IF_ERROR(UnlessForced(flags, stored.damage, "remove what the other files record"));

  const LiveConfig live(config);
  std::optional<Ledger> ledger;
  Inventory inventory(
      backends, root, live, clock,
      [&](std::shared_ptr<const BackendDevices> scanned) { ledger->Observe(std::move(scanned)); });
  ledger.emplace(std::move(stored.records), *state, inventory, specs);
  const std::shared_ptr<const Snapshot> held = ledger->snapshot();
  absl::Status ended = CheckPodsEnded(flags, *held);
  ended.Update(CheckClaimsEnded(flags, *held, clock));
  RETURN_IF_ERROR(UnlessForced(flags, ended, "take the devices from running pods"));

  for (const auto& [uid, grant] : held->records->grants) {
    RETURN_IF_ERROR(ledger->Release(uid, held->generation));
    Say(absl::StrCat("released ", grant->request.OwnerKind(), " ",
                     grant->request.owner.Describe()));
  }
  if (!ledger->snapshot()->records->leftovers.empty()) inventory.ScanOnce();
  RETURN_IF_ERROR(DestroyLeftovers(flags, *ledger));
  RETURN_IF_ERROR(RemoveFiles(flags, specs));
  Say("the node is clean");
  return absl::OkStatus();
}

}  // namespace accelslice
