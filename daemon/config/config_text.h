// A configuration written out again, for people to read.
#pragma once

#include <string>

#include "daemon/config/config.h"

namespace accelslice {

// A file without `nodes` that has the same settings. It states the top level's defaults too.
std::string ConfigText(const Config& config);

}  // namespace accelslice
