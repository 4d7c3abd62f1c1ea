// The list of backends: the only place outside their folders that names them.
#pragma once

#include <vector>

#include "hal/backend.h"
#include "hal/limiter.h"

namespace accelslice {

std::vector<Backend> AllBackends();

// The limiter's two files, which travel inside the program so that the two always match.
limiter::Images LimiterImages();

}  // namespace accelslice
