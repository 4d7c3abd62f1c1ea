#include "daemon/selftest/interruption.h"

#include <algorithm>
#include <array>
#include <csignal>

namespace accelslice::selftest {
namespace {

constexpr std::array kStopSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

}  // namespace

void DeferStopSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kStopSignals) {
    // A signal that is ignored, as under nohup, would become pending if it were blocked.
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool StopSignalIsPending() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(kStopSignals,
                             [&](int signal) { return sigismember(&pending, signal) == 1; });
}

}  // namespace accelslice::selftest
