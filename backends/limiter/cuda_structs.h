// The structs of CUDA's driver API that describe an allocation, and the device memory that each
// asks for. HIP has the same ones.
#pragma once

#include <cstddef>

#include "backends/limiter/account.h"

namespace accelslice::limiter {

struct ArrayDescriptor {
  size_t width, height;
  int format;
  unsigned channels;
};
struct Array3dDescriptor {
  size_t width, height, depth;
  int format;
  unsigned channels, flags;
};
struct AllocationProperties {
  static constexpr int kOnDevice = 1;
  int type, handle_type, location, location_id;
};
struct AllocationNode {
  AllocationProperties pool;  // A pool's properties start alike.
  char other_pool_properties[72];
  void* access;
  size_t access_count;
  size_t bytes;
  void* address;
};
static_assert(offsetof(AllocationNode, bytes) == 104);

inline uint64_t ElementBytes(int format, unsigned channels) {
  const bool one_byte = format == 0x01 || format == 0x08;
  const bool two_bytes = format == 0x02 || format == 0x09 || format == 0x10;
  return uint64_t{channels} * (one_byte ? 1 : two_bytes ? 2 : 4);
}

inline uint64_t ArrayBytes(const ArrayDescriptor* array) {
  if (array == nullptr) return 0;
  return ImageBytes(ElementBytes(array->format, array->channels), array->width, array->height, 1);
}

inline uint64_t ArrayBytes(const Array3dDescriptor* array, unsigned levels = 1) {
  constexpr unsigned kSparseOrMappedLater = 0x40 | 0x80;
  if (array == nullptr || (array->flags & kSparseOrMappedLater) != 0) return 0;
  return ImageBytes(ElementBytes(array->format, array->channels), array->width, array->height,
                    array->depth, levels);
}

// Locations 2 to 4 are the host and its NUMA nodes.
inline uint64_t DeviceBytes(size_t bytes, const AllocationProperties* properties) {
  const bool on_host =
      properties != nullptr && properties->location >= 2 && properties->location <= 4;
  return on_host ? 0 : bytes;
}

}  // namespace accelslice::limiter
