// SIGTERM and SIGINT. They begin an orderly stop, and end the process if that takes too long,
// whatever its other threads are stuck in. That is safe, since the daemon survives a crash at any
// point. Create it before any thread starts, so that all of them leave these signals to it.
#pragma once

#include <chrono>
#include <thread>

#include "daemon/base/clock.h"
#include "hal/files.h"

namespace accelslice {

class StopSignal {
 public:
  // The process ends `grace` after the first signal, unless this object has been destroyed.
  explicit StopSignal(std::chrono::seconds grace);
  ~StopSignal();

  // Becomes readable, and stays so, when a signal has come.
  int descriptor() const { return signals_.get(); }
  // Whether a signal has come, or comes within `wait`. Thread-safe.
  bool Await(Duration wait = {}) const;

 private:
  void EndProcessAfter(std::chrono::seconds grace) const;

  const FileDescriptor signals_;  // Never read, so that every watcher sees the signal.
  const FileDescriptor destroyed_;
  std::jthread watchdog_;
};

}  // namespace accelslice
