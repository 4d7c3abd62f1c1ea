#include "backends/backends.h"

namespace accelslice {

std::vector<Backend> AllBackends() { return {}; }

}  // namespace accelslice
