// A simulated card's memory is only addresses, which are never used twice.
#pragma once

#include <atomic>
#include <cstdint>

// Static, so that each stand-in counts from its own `base`.
static inline int NewAddress(uintptr_t base, void** result) {
  static std::atomic<uintptr_t> count;
  *result = reinterpret_cast<void*>(base + (++count << 12));
  return 0;
}
