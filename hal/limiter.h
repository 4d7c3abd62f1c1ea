// The files through which the limiter and the daemon talk. They lie beside the library, in a
// directory of the container's own. Running containers outlive upgrades, so this layout is fixed.
#pragma once

#include <cstdint>
#include <string_view>

namespace accelslice::limiter {

// The bytes of the library, and of the hook that prepares a container's loader.
struct Images {
  std::string_view library;
  std::string_view hook;
};

// Read-only: the container's cap in bytes, in decimal.
inline constexpr char kLimitFile[] = "limit";
// A Counters, which all the container's processes map.
inline constexpr char kCountersFile[] = "counters";

inline constexpr uint32_t kMaxProcesses = 1020;

// A process owns `held[i]` while it has a record lock on the file's byte i. The kernel drops that
// lock however the process ends, so a share without one is free. There is no total for a process to
// die in the middle of updating.
struct Counters {
  uint64_t attached;  // Not zero once the limiter has met a runtime in the container.
  uint64_t peak;
  uint64_t refused;
  uint64_t slots_in_use;  // No slot from this one on has ever been owned.
  uint64_t held[kMaxProcesses];
};
static_assert(sizeof(Counters) == 8192);

}  // namespace accelslice::limiter
