// Holds a thread at a chosen place, so that a test can act meanwhile. Thread-safe.
#pragma once

#include <atomic>

#include "tests/sim/kubelet/await.h"

namespace accelslice {

class PausePoint {
 public:
  // The next thread to call Pass stays there until Resume. Others pass freely.
  void Arm() { state_ = State::kArmed; }
  void Pass() {
    State armed = State::kArmed;
    if (!state_.compare_exchange_strong(armed, State::kPaused)) return;
    sim::Await("the test", [this] { return !paused(); }).IgnoreError();
    Resume();
  }
  absl::Status AwaitPaused() const {
    return sim::Await("a thread to pause", [this] { return paused(); });
  }
  // A pause that a failing test never ends also ends in time, which this shows.
  bool paused() const { return state_ == State::kPaused; }
  void Resume() { state_ = State::kOpen; }

 private:
  enum class State { kOpen, kArmed, kPaused };

  std::atomic<State> state_ = State::kOpen;
};

}  // namespace accelslice
