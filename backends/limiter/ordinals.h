// Finds devices for CUDA and HIP, whose calls are alike. Both number the devices that a program has
// chosen to see, in the order that it has chosen.
#pragma once

#include <atomic>

#include "backends/limiter/account.h"
#include "backends/limiter/cuda_structs.h"

namespace accelslice::limiter {

// `Runtime` has FindDevice(ordinal), and CurrentOrdinal() and OrdinalOf(stream), which are negative
// if it does not know. None of them runs in a container with one slice.
template <typename Runtime>
class Ordinals {
 public:
  static Device At(int ordinal) {
    return Locate([&] { return Cached(ordinal); });
  }

  static Device Current() {
    return Locate([] { return Cached(Runtime::CurrentOrdinal()); });
  }

  static Device Of(const AllocationProperties* properties) {
    return properties != nullptr && properties->location == AllocationProperties::kOnDevice
               ? At(properties->location_id)
               : Current();
  }

  // Memory from a pool lies on the pool's device, whichever stream orders it.
  static Device OfStream(void* stream) { return OfStream(nullptr, stream); }
  static Device OfStream(void* pool, void* stream) {
    return Locate([&] {
      const Device noted = NotedDevice(pool);
      return noted != kUnknownDevice ? noted : Cached(Runtime::OrdinalOf(stream));
    });
  }

  // The handlers of the calls that hand out a pool.
  static int MemPoolCreate(int (*real)(void**, const AllocationProperties*), void** pool,
                           const AllocationProperties* properties) {
    const int status = real(pool, properties);
    if (status == 0 && CountsByDevice()) NoteDevice(*pool, Of(properties));
    return status;
  }

  static int DeviceGetMemPool(int (*real)(void**, int), void** pool, int ordinal) {
    const int status = real(pool, ordinal);
    if (status == 0 && CountsByDevice()) NoteDevice(*pool, At(ordinal));
    return status;
  }

 private:
  static constexpr int kMaxOrdinals = 64;

  static Device Cached(int ordinal) {
    if (ordinal < 0 || ordinal >= kMaxOrdinals) return kUnknownDevice;
    if (const Device after = devices_after_[ordinal].load(); after != 0) return after - 1;
    const Device device = Runtime::FindDevice(ordinal);
    if (device != kUnknownDevice) devices_after_[ordinal] = device + 1;
    return device;
  }

  // One more than each ordinal's device, so that zero is none yet.
  static inline std::atomic<Device> devices_after_[kMaxOrdinals];
};

}  // namespace accelslice::limiter
