// For a change that a kernel driver may finish after the call that asked for it has returned.
#pragma once

#include <chrono>
#include <thread>

namespace accelslice {

// Whether `settled()` came true within `limit`. It is asked at least once.
template <typename Condition>
bool AwaitChange(std::chrono::steady_clock::duration limit, Condition settled) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!settled()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace accelslice
