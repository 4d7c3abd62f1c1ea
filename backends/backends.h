// The list of backends: the only place outside their folders that names them.
#pragma once

#include <vector>

#include "hal/backend.h"

namespace accelslice {

std::vector<Backend> AllBackends();

}  // namespace accelslice
