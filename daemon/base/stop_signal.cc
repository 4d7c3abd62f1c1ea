#include "daemon/base/stop_signal.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <future>

#include "daemon/base/log.h"

namespace accelslice {
namespace {

FileDescriptor CatchStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return FileDescriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

bool AwaitReadable(const FileDescriptor& file, Duration wait) {
  const TimePoint deadline = SteadyClock::now() + wait;
  pollfd source = {file.get(), POLLIN};
  return TEMP_FAILURE_RETRY(poll(&source, 1, PollTimeout(deadline))) > 0;
}

}  // namespace

StopSignal::StopSignal(std::chrono::seconds grace)
    : signals_(CatchStopSignals()),
      destroyed_(eventfd(0, EFD_CLOEXEC)),
      watchdog_([this, grace] { EndProcessAfter(grace); }) {}

StopSignal::~StopSignal() { eventfd_write(destroyed_.get(), 1); }

bool StopSignal::Await(Duration wait) const { return AwaitReadable(signals_, wait); }

void StopSignal::EndProcessAfter(std::chrono::seconds grace) const {
  std::array<pollfd, 2> sources = {{{signals_.get(), POLLIN}, {destroyed_.get(), POLLIN}}};
  TEMP_FAILURE_RETRY(poll(sources.data(), sources.size(), -1));
  if (AwaitReadable(destroyed_, grace)) return;
  // The log may be what is stuck.
  const std::future<void> logged = std::async(std::launch::async, [grace] {
    Log(LogLevel::kWarning, "not stopped after ", grace.count(), " seconds; exiting regardless");
  });
  logged.wait_for(std::chrono::seconds(1));
  _exit(0);
}

}  // namespace accelslice
