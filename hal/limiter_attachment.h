// The values of limiter::Counters::attached, which only ever rises. Zero is none of them.
#pragma once

#include <cstdint>

namespace accelslice::limiter {

// Written by release 0.1.0, whose cap does not hold where the counters lie on overlayfs.
inline constexpr uint64_t kAttachedByFirstRelease = 1;
inline constexpr uint64_t kAttached = 2;
// A process has had to count by itself, so the container's cap does not hold.
inline constexpr uint64_t kCountedApart = 3;

}  // namespace accelslice::limiter
