// The worker process: one backend's Driver, answering the daemon that started it.
#pragma once

#include "hal/backend.h"

namespace accelslice {

// Returns only on an error. The process ends when the daemon's does, even in the middle of a call.
absl::Status RunWorker(const Backend& backend, const HostRoot& root);

}  // namespace accelslice
