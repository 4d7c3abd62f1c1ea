// A deadline that a shortage of CPU does not use up. Work that is late because its process waits
// for a CPU, or was stopped together with ours, says nothing against the hardware.
#pragma once

#include <sys/types.h>

#include <chrono>

#include "absl/functional/function_ref.h"

namespace accelslice {

// Waits for work that `process` does, and returns whether it was done within `limit`. `wait` blocks
// for at most the time that it is given, and returns whether the work is done.
//
// Time counts while the process sleeps or computes, as it does in a hang. Time that it spends ready
// to run counts for a tenth, so that every wait ends.
bool AwaitWork(pid_t process, std::chrono::nanoseconds limit,
               absl::FunctionRef<bool(std::chrono::nanoseconds)> wait);

}  // namespace accelslice
