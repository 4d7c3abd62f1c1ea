#include "daemon/commands/handover.h"

#include <fcntl.h>

#include "daemon/base/log.h"
#include "daemon/status/http_server.h"
#include "hal/files.h"
#include "hal/status.h"
#include "hal/utf8.h"
#include "proto/status.pb.h"

namespace accelslice {
namespace {

constexpr char kSuccessorFile[] = "/successor";
// A daemon that has not made way by then is stuck, or too old to know how. Its DaemonSet stops it
// only once the successor is ready.
constexpr std::chrono::seconds kPatience{15};

// The request stands until the descriptor is closed.
absl::StatusOr<FileDescriptor> AskForTurn(const std::string& state_directory) {
  const std::string path = state_directory + kSuccessorFile;
  ASSIGN_OR_RETURN(FileDescriptor file, FileDescriptor::Open(path, O_RDONLY | O_CREAT, 0600));
  struct flock range = {.l_type = F_RDLCK};
  if (fcntl(file.get(), F_OFD_SETLK, &range) != 0) return ErrnoError("lock", path);
  return file;
}

HttpServer::Sources StandbySources(const absl::Status& cause, TimePoint ready_at) {
  return {.status =
              [cause] {
                api::Status status;
                status.set_version(ACCELSLICE_VERSION);
                status.add_problems(ValidUtf8(absl::StrCat("standing by: ", cause.message())));
                return status;
              },
          .ready = [cause,
                    ready_at] { return SteadyClock::now() < ready_at ? cause : absl::OkStatus(); }};
}

}  // namespace

bool SuccessorWaits(const std::string& state_directory) {
  const auto file = FileDescriptor::Open(state_directory + kSuccessorFile, O_RDONLY);
  struct flock range = {.l_type = F_WRLCK};
  return file.ok() && fcntl(file->get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

absl::StatusOr<std::unique_ptr<StateFile>> AwaitTurn(const Flags& flags, bool as_successor,
                                                     const StopSignal& stop) {
  const auto open = [&]() -> absl::StatusOr<std::unique_ptr<StateFile>> {
    if (as_successor || !SuccessorWaits(flags.state_dir)) return StateFile::Open(flags.state_dir);
    return absl::UnavailableError("another daemon is taking over " + flags.state_dir);
  };
  absl::StatusOr<std::unique_ptr<StateFile>> state = open();
  if (!absl::IsUnavailable(state.status())) return state;
  Log(LogLevel::kWarning, state.status().message(), "; waiting for it to stop");

  FileDescriptor request;
  if (as_successor) {
    ASSIGN_OR_RETURN(request, AskForTurn(flags.state_dir));
  }
  // Without the flag, the other daemon may well have our port.
  std::unique_ptr<HttpServer> probes;
  if (flags.take_over) {
    // One that has made way stays ready, or its DaemonSet would not wait for the successor to be.
    const TimePoint ready_at = as_successor ? SteadyClock::now() + kPatience : TimePoint::min();
    ASSIGN_OR_RETURN(probes,
                     HttpServer::ListenTcp(flags.listen, StandbySources(state.status(), ready_at)));
  }
  // The last pause comes after we have the lock. It lets the kubelet see the other daemon go before
  // we register; in the other order, it would take our resources for gone as well.
  constexpr std::chrono::milliseconds kPause{200};
  while (!stop.Await(kPause)) {
    if (!absl::IsUnavailable(state.status())) return state;
    state = open();
  }
  return nullptr;
}

}  // namespace accelslice
