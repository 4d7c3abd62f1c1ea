// The daemon's life: signals, its turns at the state directory, and the two HTTP servers.

#include <malloc.h>

#include <csignal>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "backends/backends.h"
#include "daemon/base/stop_signal.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/daemon.h"
#include "daemon/commands/handover.h"
#include "daemon/inventory/worker.h"
#include "daemon/selftest/path_log.h"
#include "daemon/status/http_server.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// How long the scheduler gets to learn that the node offers nothing, and how long the rest of an
// orderly stop may take.
constexpr std::chrono::seconds kLongestWithdrawal{4};
constexpr std::chrono::seconds kStopGrace{3};

// Serves until a stop signal or a successor comes.
absl::Status ServeTurn(const Flags& flags, std::span<const Backend> backends, StateFile& state,
                       const StopSignal& stop) {
  ASSIGN_OR_RETURN(const Config config, StartingConfig(flags, backends));
  Clock clock;
  Loop loop(clock);
  ASSIGN_OR_RETURN(const auto daemon, Daemon::Create(loop, flags, config, backends, state));

  // Bound before the loop runs, so that a daemon that cannot listen never registers.
  HttpServer::Sources sources = {.status = [&] { return daemon->Status(); },
                                 .ready = [&] { return daemon->Ready(); },
                                 .live = [&] { return daemon->CheckProgress(); }};
  ASSIGN_OR_RETURN(const auto http, HttpServer::ListenTcp(flags.listen, sources));
  sources.cordon = std::bind_front(&Daemon::Cordon, daemon.get());
  sources.dismiss = std::bind_front(&Daemon::Dismiss, daemon.get());
  ASSIGN_OR_RETURN(const auto admin, HttpServer::ListenUnix(flags.AdminSocket(), sources));
  Log(LogLevel::kInfo, "accelslice ", ACCELSLICE_VERSION, " listening on ", http->address());

  const std::jthread stopper([&] {
    while (!stop.Await(std::chrono::seconds(1)) && !SuccessorWaits(flags.state_dir)) {
    }
    daemon->Withdraw(kLongestWithdrawal);
    loop.Stop();
  });
  loop.Run();
  Log(LogLevel::kInfo, stop.Await() ? "stopping" : "making way for a successor",
      "; running containers keep what they hold");
  return absl::OkStatus();
}

}  // namespace

absl::Status Serve(const Flags& flags) {
  std::signal(SIGPIPE, SIG_IGN);
  // With an arena for each thread, memory grows by half under load and stays there.
  mallopt(M_ARENA_MAX, 1);
  // Debian builds Abseil with this debugging aid on, and gRPC pays for it at every lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const StopSignal stop(kLongestWithdrawal + kStopGrace);

  const std::vector<Backend> backends = AllBackends();
  // A daemon that could not serve must not ask another to make way.
  RETURN_IF_ERROR(StartingConfig(flags, backends).status());
  for (bool as_successor = flags.take_over; !stop.Await(); as_successor = false) {
    ASSIGN_OR_RETURN(const auto state, AwaitTurn(flags, as_successor, stop));
    if (state != nullptr) RETURN_IF_ERROR(ServeTurn(flags, backends, *state, stop));
  }
  return absl::OkStatus();
}

absl::Status Work(const Flags& flags) {
  const HostRoot root(flags.host_root, selftest::PathLog::Observer());
  for (const Backend& backend : AllBackends()) {
    if (backend.name == flags.operand) return RunWorker(backend, root);
  }
  return absl::InvalidArgumentError("there is no backend " + Excerpt(flags.operand));
}

}  // namespace accelslice
