// `accelslice selftest`: takes the daemon's place on an idle node, and tries each backend in turn.

#include <fcntl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <optional>

#include "backends/backends.h"
#include "daemon/base/atomic_file.h"
#include "daemon/commands/commands.h"
#include "daemon/inventory/configured_devices.h"
#include "daemon/ledger/state_file.h"
#include "daemon/selftest/backend_trial.h"
#include "daemon/selftest/interruption.h"
#include "daemon/selftest/path_log.h"
#include "daemon/selftest/report.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using enum selftest::Verdict;

// A daemon that starts while the lock is held waits for it.
absl::StatusOr<std::unique_ptr<StateFile>> TakeDaemonsPlace(
    const Flags& flags, const selftest::PluginSockets& plugins) {
  constexpr char kAdvice[] = ", and could hand a device out; stop it, or leave out --write";
  // This finds a daemon that has another --state-dir, too.
  if (!plugins.ours.empty()) {
    return absl::UnavailableError("a daemon listens at " + plugins.ours.front() + kAdvice);
  }
  absl::StatusOr<std::unique_ptr<StateFile>> state = StateFile::Open(flags.state_dir);
  if (!absl::IsUnavailable(state.status())) return state;
  return absl::UnavailableError(absl::StrCat(state.status().message(), kAdvice));
}

// In a pod, the three can differ.
std::vector<std::string> HostNames(const Flags& flags) {
  utsname system = {};
  uname(&system);
  return {system.nodename, flags.node_name,
          HostRoot(flags.host_root).Read("/etc/hostname").value_or("")};
}

void RunTrials(const Flags& flags, std::span<const Backend> backends, selftest::Bench& bench,
               std::vector<Device>& devices) {
  for (const Backend& backend : backends) {
    if (bench.interrupted()) break;
    const std::vector<Device> found = selftest::BackendTrial(backend, bench).Run();
    devices.insert(devices.end(), found.begin(), found.end());
  }
  if (bench.interrupted()) {
    bench.report({"selftest", "", kFailure, "interrupted; the remaining checks were not run"});
  } else if (std::ranges::all_of(devices, IsDisabled)) {
    bench.report({"selftest", "", kFailure,
                  "no device is served under " + flags.host_root + ", so nothing was tested"});
  }
}

}  // namespace

absl::Status SelfTest(const Flags& flags) {
  selftest::DeferStopSignals();
  const std::vector<Backend> backends = AllBackends();
  ASSIGN_OR_RETURN(const Config config, LoadConfig(flags, backends));
  const selftest::PluginSockets plugins = selftest::FindPluginSockets(flags.device_plugin_dir);
  std::unique_ptr<StateFile> state;
  if (flags.write) {
    ASSIGN_OR_RETURN(state, TakeDaemonsPlace(flags, plugins));
  }

  Clock clock;
  Loop loop(clock);
  UnreadSpecs unread(loop);
  const HostRoot root(flags.host_root);
  const SpecDirectory pods_specs(flags.cdi_dir, flags.state_dir, root, LimiterImages(), unread);
  const absl::StatusOr<selftest::NodeUse> use =
      Annotate(selftest::ReadNodeUse(flags.state_dir, pods_specs, flags.device_plugin_dir),
               "cannot tell which devices are in use");
  if (flags.write) RETURN_IF_ERROR(use.status());

  // Opened first, so that a wrong path is known before any hardware has changed.
  FileDescriptor report;
  std::optional<selftest::PathLog> paths;
  if (!flags.report.empty()) {
    ASSIGN_OR_RETURN(report,
                     FileDescriptor::Open(flags.report, O_WRONLY | O_CREAT | O_TRUNC, 0644));
    ASSIGN_OR_RETURN(paths, selftest::PathLog::Start());
  }

  const bool table = flags.output == Output::kTable;
  const std::string scratch = std::filesystem::absolute(flags.state_dir + "/selftest");
  SpecDirectory trial_specs(scratch + "/cdi", scratch, root, LimiterImages(), unread);
  const LiveConfig live(config);
  selftest::Results results = {.release = ACCELSLICE_VERSION, .wrote = flags.write};
  selftest::Bench bench = {
      .root = HostRoot(flags.host_root, selftest::PathLog::Observer()),
      .config = live,
      .clock = clock,
      .use = use.value_or(selftest::NodeUse()),
      .store = state.get(),
      .specs = flags.write ? &trial_specs : nullptr,
      .report =
          [&](selftest::Finding finding) {
            if (table) std::cout << RenderRow(finding) << std::flush;
            results.findings.push_back(std::move(finding));
          },
      .interrupted = [] { return selftest::StopSignalIsPending() || !std::cout; }};

  if (table) std::cout << selftest::RenderHeading() << std::flush;
  if (!use.ok()) bench.report({"state", "", kWarning, std::string(use.status().message())});
  for (const std::string& socket : plugins.others) {
    if (!flags.write) break;
    bench.report({"rivals", "", kWarning,
                  "the plugin at " + socket + " must not hand out these devices during the test"});
  }
  RunTrials(flags, backends, bench, results.devices);
  if (!table) std::cout << selftest::RenderJson(results.findings) << std::flush;

  absl::Status outcome = flags.write ? RemovePath(scratch) : absl::OkStatus();
  if (paths) {
    ASSIGN_OR_RETURN(std::set<std::string> read, paths->Read());
    // Without its vendor's library, a replay looks at a card's links, such as that to its driver.
    for (const Device& device : results.devices) read.insert(device.pci_address.SysfsPath());
    outcome.Update(Annotate(
        WriteReport(report, results, selftest::CopyHost(flags.host_root, read), HostNames(flags)),
        flags.report));
  }
  if (const int failures = selftest::CountFailures(results.findings); failures > 0) {
    outcome.Update(absl::FailedPreconditionError(absl::StrCat("failed checks: ", failures)));
  }
  return outcome;
}

}  // namespace accelslice
