// The list of backends: the only place outside their folders that names them.
#pragma once

#include <vector>

#include "hal/backend.h"
#include "hal/limiter.h"

namespace accelslice {

std::vector<Backend> AllBackends();

// The limiter and the hook, which travel inside the program so that they always match it.
limiter::Images LimiterImages();

}  // namespace accelslice
