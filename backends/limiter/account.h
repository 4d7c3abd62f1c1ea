// The memory accounts of the container's slices, by device. Knows no runtime. Thread-safe.
//
// It opens its files at the first call, so a process that uses no accelerator is left alone. If it
// cannot use them, it says so on standard error and caps this process by itself, if it knows the
// cap.
#pragma once

#include <cstdint>

#include "backends/limiter/allocation_table.h"
#include "backends/limiter/device.h"

namespace accelslice::limiter {

inline uintptr_t Key(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

// False for a container with one slice and nothing else, whose every device is device 0.
bool CountsByDevice();

// Where every Device below comes from. `find` asks the runtime, and runs only if there is a choice.
template <typename Find>
Device Locate(Find find) {
  return CountsByDevice() ? find() : 0;
}

// For `find`.
Device DeviceAt(uint64_t pci_address);
bool HasSeveralFunctionsAt(uint64_t pci_address);
// For a handle whose device the runtime tells only once, or slowly. Without a note it is unknown.
void NoteDevice(const void* handle, Device device);
Device NotedDevice(const void* handle);

// False, and counted as a refusal, if that would pass the cap.
bool Reserve(Device device, uint64_t bytes);
void Unreserve(Device device, uint64_t bytes);

// Bytes that belong to no allocation any more, and are still reserved.
class Untied {
 public:
  void Add(const Allocation& allocation) { bytes_[allocation.device] += allocation.bytes; }
  void GiveBack() const;

 private:
  uint64_t bytes_[kDeviceValues] = {};
};

// Ties reserved bytes to the address or handle that they became.
void Remember(uintptr_t key, Allocation allocation);
bool IsRemembered(uintptr_t key);
// Adds a reference, which takes one more Forget.
void Retain(uintptr_t key);
// Drops a reference. The last one unties the bytes and returns them, still reserved. There are none
// for a key that was never remembered.
Allocation Forget(uintptr_t key);
Untied ForgetAllOf(uintptr_t owner);

// A mapping of virtual memory is a reference to its handle.
void RememberMapping(uintptr_t address, uint64_t size, uintptr_t handle);
// Forgets the adjoining mappings in a range.
Untied ForgetMappings(uintptr_t address, uint64_t size);

// Gives back all that this process has remembered on the device.
void ReleaseAll(Device device);

// Each lowers a figure that a runtime reports for the device to the container's.
uint64_t CapTotal(Device device, uint64_t bytes);
uint64_t CapFree(Device device, uint64_t bytes);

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
// fit on the device that `locate` returns.
template <typename Where, typename Call>
int Allocating(Where locate, uint64_t bytes, void* const* result, int out_of_memory, Call allocate,
               uintptr_t owner = 0) {
  if (Outermost::Passed() || result == nullptr) return allocate();
  const Device device = locate();
  if (device == kUncapped) return allocate();
  if (!Reserve(device, bytes)) return out_of_memory;
  const Outermost scope;
  const int status = allocate();
  if (status == 0 && *result != nullptr) {
    Remember(Key(*result), {bytes, owner, device});
  } else {
    Unreserve(device, bytes);
  }
  return status;
}

inline void GiveBack(Allocation freed) { Unreserve(freed.device, freed.bytes); }

// Runs `release`, which returns 0 for success.
template <void (*kAfterwards)(Allocation) = GiveBack, typename Call>
int Freeing(const void* allocation, Call release) {
  if (Outermost::Passed()) return release();
  // Forgotten first, because another thread may get the same address as soon as it is free.
  const uintptr_t key = Key(allocation);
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
