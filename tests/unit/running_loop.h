// Runs a loop on a thread of its own while it lives, for tests of what only Loop::Run notices.
#pragma once

#include <thread>

#include "daemon/base/loop.h"

namespace accelslice {

class RunningLoop {
 public:
  explicit RunningLoop(Loop& loop) : loop_(loop), thread_([&loop] { loop.Run(); }) {}
  ~RunningLoop() {
    loop_.Stop();
    thread_.join();
    loop_.Join();
  }

 private:
  Loop& loop_;
  std::thread thread_;
};

}  // namespace accelslice
