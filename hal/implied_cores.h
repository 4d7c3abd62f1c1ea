// The cores of a request that states no core share. It gets its fraction of the memory where it
// can, but must never be refused for want of cores, nor leave memory behind that has none.
#pragma once

#include <algorithm>
#include <cstdint>

#include "hal/slice.h"

namespace accelslice {

// `usual` is what CoreSteps gives the request, and the other two are what is free where it would
// go. If `usual` would take the last step, the request gets its fraction of what is free instead.
// Never less than one step, which the caller must check is free.
inline int FitCoreSteps(const Request& request, int usual, int free_steps, int free_gib) {
  if (request.core_percent || usual < free_steps || free_gib <= 0) return usual;
  const int64_t share = free_steps * request.memory.count() / Mebibytes::FromGib(free_gib).count();
  return std::clamp(static_cast<int>(share), 1, usual);
}

}  // namespace accelslice
