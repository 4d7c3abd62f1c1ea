// The container's memory account, which its processes share. Knows no runtime. Thread-safe.
//
// It opens its files at the first call, so a process that uses no accelerator is left alone. If it
// cannot use them, it says so on standard error and caps this process by itself, if it knows the
// cap.
#pragma once

#include <cstdint>

#include "backends/limiter/allocation_table.h"

namespace accelslice::limiter {

// False, and counted as a refusal, if that would pass the cap.
bool Reserve(uint64_t bytes);
void Unreserve(uint64_t bytes);

// Ties reserved bytes to the address or handle that they became.
void Remember(uintptr_t key, Allocation allocation);
// Adds a reference, which takes one more Forget.
void Retain(uintptr_t key);
// Drops a reference. The last one unties the bytes and returns them, still reserved. There are none
// for a key that was never remembered.
Allocation Forget(uintptr_t key);
// Unties all that `owner` has, and returns how many bytes; they stay reserved.
uint64_t ForgetAllOf(uintptr_t owner);

// A mapping of virtual memory is a reference to its handle.
void RememberMapping(uintptr_t address, uint64_t size, uintptr_t handle);
// Forgets the adjoining mappings in a range. Returns the bytes that this unties, still reserved.
uint64_t ForgetMappings(uintptr_t address, uint64_t size);

// Gives back all that this process has remembered.
void ReleaseAll();

// Each lowers a figure that a runtime reports for the device to the container's.
uint64_t CapTotal(uint64_t bytes);
uint64_t CapFree(uint64_t bytes);

// A runtime's call often passes through a lower one that is limited too. Only the outermost counts.
class Outermost {
 public:
  Outermost() { ++depth_; }
  ~Outermost() { --depth_; }
  static bool Passed() { return depth_ > 0; }

 private:
  [[gnu::tls_model("initial-exec")]] static inline thread_local int depth_ = 0;
};

// Runs `allocate`, which returns 0 for success and has then set `*result`, unless `bytes` do not
// fit.
template <typename Call>
int Allocating(uint64_t bytes, void* const* result, int out_of_memory, Call allocate,
               uintptr_t owner = 0) {
  if (Outermost::Passed() || result == nullptr) return allocate();
  if (!Reserve(bytes)) return out_of_memory;
  const Outermost scope;
  const int status = allocate();
  if (status == 0 && *result != nullptr) {
    Remember(reinterpret_cast<uintptr_t>(*result), {bytes, owner});
  } else {
    Unreserve(bytes);
  }
  return status;
}

inline void GiveBack(Allocation freed) { Unreserve(freed.bytes); }

// Runs `release`, which returns 0 for success.
template <void (*kAfterwards)(Allocation) = GiveBack, typename Call>
int Freeing(const void* allocation, Call release) {
  if (Outermost::Passed()) return release();
  // Forgotten first, because another thread may get the same address as soon as it is free.
  const auto key = reinterpret_cast<uintptr_t>(allocation);
  const Allocation freed = Forget(key);
  const Outermost scope;
  const int status = release();
  if (status == 0) {
    kAfterwards(freed);
  } else {
    Remember(key, freed);
  }
  return status;
}

// The size of an image of up to three dimensions, of which 0 stands for 1. Saturates.
inline uint64_t ImageBytes(uint64_t element, uint64_t width, uint64_t height, uint64_t depth,
                           unsigned levels = 1) {
  uint64_t total = 0;
  for (unsigned level = 0; level == 0 || (level < levels && level < 64); ++level) {
    uint64_t bytes = element;
    const uint64_t sides[] = {width >> level, height >> level, depth >> level};
    for (const uint64_t side : sides) {
      if (side > 1 && __builtin_mul_overflow(bytes, side, &bytes)) return UINT64_MAX;
    }
    if (__builtin_add_overflow(total, bytes, &total)) return UINT64_MAX;
  }
  return total;
}

}  // namespace accelslice::limiter
