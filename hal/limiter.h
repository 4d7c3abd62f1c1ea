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

// A container has one of these two, read-only. With one slice and nothing else, it is the cap in
// bytes, in decimal.
inline constexpr char kLimitFile[] = "limit";
// Otherwise there is a line for each slice or whole device: its PCI address, a space, and its cap.
// A cap of 0 is none.
inline constexpr char kSharesFile[] = "shares";
inline constexpr uint32_t kMaxShares = 32;

// The first cap's Counters, which every process that uses the slice maps, in whichever container.
// The names of the later ones add "-1", "-2" and so on.
inline constexpr char kCountersFile[] = "counters";

inline constexpr uint32_t kMaxProcesses = 1020;

// The values of Counters::attached, which only ever rises. The first was written by release 0.1.0,
// whose cap does not hold where the counters lie on overlayfs.
inline constexpr uint64_t kAttachedByFirstRelease = 1;
inline constexpr uint64_t kAttached = 2;
// A process has had to count by itself, so the slice's cap does not hold.
inline constexpr uint64_t kCountedApart = 3;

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
