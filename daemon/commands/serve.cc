// The daemon's life: signals, the lock on the state directory, and the two HTTP servers.

#include <malloc.h>

#include <csignal>

#include "absl/synchronization/mutex.h"
#include "backends/backends.h"
#include "daemon/base/stop_signal.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/daemon.h"
#include "daemon/inventory/worker.h"
#include "daemon/status/http_server.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// How long an orderly stop may take.
constexpr std::chrono::seconds kStopGrace{3};

// Null if a stop signal comes first.
absl::StatusOr<std::unique_ptr<StateFile>> AwaitStateFile(const std::string& directory,
                                                          const StopSignal& stop) {
  absl::StatusOr<std::unique_ptr<StateFile>> state = StateFile::Open(directory);
  if (!absl::IsUnavailable(state.status())) return state;
  Log(LogLevel::kWarning, state.status().message(), "; waiting for it to stop");
  // The last pause comes after we have the lock. It lets the kubelet see the other daemon go before
  // we register; in the other order, it would take our resources for gone as well.
  constexpr std::chrono::milliseconds kPause{200};
  while (!stop.Await(kPause)) {
    if (!absl::IsUnavailable(state.status())) return state;
    state = StateFile::Open(directory);
  }
  return nullptr;
}

}  // namespace

absl::Status Serve(const Flags& flags) {
  std::signal(SIGPIPE, SIG_IGN);
  // With an arena for each thread, memory grows by half under load and stays there.
  mallopt(M_ARENA_MAX, 1);
  // Debian builds Abseil with this debugging aid on, and gRPC pays for it at every lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const StopSignal stop(kStopGrace);

  const std::vector<Backend> backends = AllBackends();
  ASSIGN_OR_RETURN(const Config config, LoadConfig(flags, backends));
  ASSIGN_OR_RETURN(const auto state, AwaitStateFile(flags.state_dir, stop));
  if (state == nullptr) return absl::OkStatus();

  Clock clock;
  Loop loop(clock);
  loop.Add({.name = "waiting for a signal", .descriptor = stop.descriptor()}, [&](TimePoint) {
    if (stop.Await()) loop.Stop();
    return kNever;
  });
  ASSIGN_OR_RETURN(const auto daemon, Daemon::Create(loop, flags, config, backends, *state));

  // Bound before the loop runs, so that a daemon that cannot listen never registers.
  HttpServer::Sources sources = {.status = [&] { return daemon->Status(); },
                                 .ready = [&] { return daemon->Ready(); },
                                 .live = [&] { return daemon->CheckProgress(); }};
  ASSIGN_OR_RETURN(const auto http, HttpServer::ListenTcp(flags.listen, sources));
  sources.cordon = std::bind_front(&Daemon::Cordon, daemon.get());
  ASSIGN_OR_RETURN(const auto admin, HttpServer::ListenUnix(flags.AdminSocket(), sources));
  Log(LogLevel::kInfo, "accelslice ", ACCELSLICE_VERSION, " listening on ", http->address());

  loop.Run();
  Log(LogLevel::kInfo, "stopping; running containers keep what they hold");
  return absl::OkStatus();
}

absl::Status Work(const Flags& flags) {
  for (const Backend& backend : AllBackends()) {
    if (backend.name == flags.operand) return RunWorker(backend, HostRoot(flags.host_root));
  }
  return absl::InvalidArgumentError("there is no backend " + Excerpt(flags.operand));
}

}  // namespace accelslice
