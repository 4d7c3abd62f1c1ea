// The HIP runtime's calls. A handler is named for the first call that has its shape.

#include <cstddef>
#include <cstring>

#include "backends/limiter/account.h"
#include "backends/limiter/cuda_structs.h"
#include "backends/limiter/hooks.h"
#include "backends/limiter/ordinals.h"

namespace accelslice::limiter {
namespace {

constexpr int kOutOfMemory = 2;
constexpr int kNotInitialized = 3;

struct Extent {
  size_t width, height, depth;
};
struct ChannelFormat {
  int bits[4];
};

constinit RuntimeCall<int*> get_device{"hipGetDevice"};
constinit RuntimeCall<void*, int*> get_stream_device{"hipStreamGetDevice"};
constinit RuntimeCall<char*, int, int> get_bus_id{"hipDeviceGetPCIBusId"};

struct Hip {
  static Device FindDevice(int ordinal) {
    // HIP takes the address from the device's properties, which may lead back here.
    [[gnu::tls_model("initial-exec")]] static thread_local bool asking = false;
    if (asking) return kUnknownDevice;
    char text[32] = {};
    asking = true;
    const bool answered = get_bus_id(text, sizeof text - 1, ordinal);
    asking = false;
    const char* next = text;
    uint64_t address = 0;
    if (!answered || !TakePciAddress(next, address)) return kUnknownDevice;
    // Not every HIP tells the partitions of one card apart. ROCr does, so hsa.cc counts those.
    return HasSeveralFunctionsAt(address) ? kUncapped : DeviceAt(address);
  }

  static int CurrentOrdinal() {
    int ordinal = -1;
    return get_device(&ordinal) ? ordinal : -1;
  }

  static int OrdinalOf(void* stream) {
    int ordinal = -1;
    // The null, legacy and per-thread streams. hipStreamGetDevice crashes on the legacy one.
    if (reinterpret_cast<uintptr_t>(stream) <= 2) return CurrentOrdinal();
    return get_stream_device(stream, &ordinal) ? ordinal : -1;
  }
};
using Devices = Ordinals<Hip>;

// Rows are padded to 256 bytes.
uint64_t PitchedBytes(size_t width, size_t height, size_t depth) {
  return width == 0 ? 0 : ImageBytes(256, (width - 1) / 256 + 1, height, depth);
}

uint64_t ElementBytes(const ChannelFormat* format) {
  uint64_t bits = 0;
  for (int i = 0; format != nullptr && i < 4; ++i)
    bits += format->bits[i] > 0 ? format->bits[i] : 0;
  return bits / 8;
}

template <typename... Rest>
int Limit(uint64_t bytes, int (*real)(void**, Rest...), void** result, Rest... rest) {
  return Allocating(Devices::Current, bytes, result, kOutOfMemory,
                    [&] { return real(result, rest...); });
}

template <typename... Rest>
int Malloc(int (*real)(void**, size_t, Rest...), void** result, size_t bytes, Rest... rest) {
  return Limit(bytes, real, result, bytes, rest...);
}

template <typename... Order>
int MallocAsync(int (*real)(void**, size_t, Order...), void** result, size_t bytes,
                Order... order) {
  return Allocating([&] { return Devices::OfStream(order...); }, bytes, result, kOutOfMemory,
                    [&] { return real(result, bytes, order...); });
}

int MemCreate(int (*real)(void**, size_t, const AllocationProperties*, uint64_t), void** result,
              size_t bytes, const AllocationProperties* properties, uint64_t flags) {
  return Allocating([&] { return Devices::Of(properties); }, DeviceBytes(bytes, properties), result,
                    kOutOfMemory, [&] { return real(result, bytes, properties, flags); });
}

template <typename... Rest>
int MallocPitch(int (*real)(void**, size_t*, size_t, size_t, Rest...), void** result, size_t* pitch,
                size_t width, size_t height, Rest... rest) {
  return Limit(PitchedBytes(width, height, 1), real, result, pitch, width, height, rest...);
}

// The result is a struct that starts with the address.
int Malloc3d(int (*real)(void**, Extent), void** result, Extent extent) {
  return Limit(PitchedBytes(extent.width, extent.height, extent.depth), real, result, extent);
}

int MallocArray(int (*real)(void**, const ChannelFormat*, size_t, size_t, unsigned), void** result,
                const ChannelFormat* format, size_t width, size_t height, unsigned flags) {
  return Limit(ImageBytes(ElementBytes(format), width, height, 1), real, result, format, width,
               height, flags);
}

int Malloc3dArray(int (*real)(void**, const ChannelFormat*, Extent, unsigned), void** result,
                  const ChannelFormat* format, Extent extent, unsigned flags) {
  return Limit(ImageBytes(ElementBytes(format), extent.width, extent.height, extent.depth), real,
               result, format, extent, flags);
}

int MallocMipmappedArray(int (*real)(void**, const ChannelFormat*, Extent, unsigned, unsigned),
                         void** result, const ChannelFormat* format, Extent extent, unsigned levels,
                         unsigned flags) {
  return Limit(ImageBytes(ElementBytes(format), extent.width, extent.height, extent.depth, levels),
               real, result, format, extent, levels, flags);
}

int ArrayCreate(int (*real)(void**, const ArrayDescriptor*), void** result,
                const ArrayDescriptor* array) {
  return Limit(ArrayBytes(array), real, result, array);
}

int Array3dCreate(int (*real)(void**, const Array3dDescriptor*), void** result,
                  const Array3dDescriptor* array) {
  return Limit(ArrayBytes(array), real, result, array);
}

int MipmappedArrayCreate(int (*real)(void**, const Array3dDescriptor*, unsigned), void** result,
                         const Array3dDescriptor* array, unsigned levels) {
  return Limit(ArrayBytes(array, levels), real, result, array, levels);
}

// A node takes its memory when the graph is launched, where hsa.cc counts it. Here, one that cannot
// fit is refused early.
int GraphAddMemAllocNode(int (*real)(void**, void*, void*, size_t, AllocationNode*), void** result,
                         void* graph, void* dependencies, size_t count, AllocationNode* node) {
  const uint64_t bytes = node == nullptr ? 0 : node->bytes;
  const Device device = Devices::Of(node == nullptr ? nullptr : &node->pool);
  if (!Reserve(device, bytes)) return kOutOfMemory;
  Unreserve(device, bytes);
  return real(result, graph, dependencies, count, node);
}

template <typename... Rest>
int Free(int (*real)(void*, Rest...), void* allocation, Rest... rest) {
  const auto release = [&] { return real(allocation, rest...); };
  // What hsa.cc has counted, under an address of its own, it must also see freed.
  if (CountsByDevice() && !IsRemembered(Key(allocation))) return release();
  return Freeing(allocation, release);
}

int DeviceReset(int (*real)()) {
  const int status = real();
  if (status == 0) ReleaseAll(Devices::Current());
  return status;
}

int MemGetInfo(int (*real)(size_t*, size_t*), size_t* free, size_t* total) {
  const int status = real(free, total);
  if (status != 0) return status;
  const Device device = Devices::Current();
  if (free != nullptr) *free = CapFree(device, *free);
  if (total != nullptr) *total = CapTotal(device, *total);
  return status;
}

// The device's memory size is the `size_t` at `kOffset` of the result.
template <size_t kOffset>
int DeviceTotalMem(int (*real)(size_t*, int), size_t* result, int device) {
  const int status = real(result, device);
  if (status != 0 || result == nullptr) return status;
  size_t& total = result[kOffset / sizeof(size_t)];
  total = CapTotal(Devices::At(device), total);
  return status;
}

int GetProcAddress(int (*real)(const char*, void**, int, uint64_t, void*), const char* name,
                   void** result, int version, uint64_t flags, void* detail) {
  const int status = real(name, result, version, flags, detail);
  if (status != 0 || name == nullptr || result == nullptr) return status;
  if (version >= 600 && strcmp(name, "hipGetDeviceProperties") == 0)
    name = "hipGetDevicePropertiesR0600";
  *result = Wrap(name, *result);
  return status;
}

#define HIP_CALLS(X)                                       \
  X(hipMalloc, Malloc<>)                                   \
  X(hipMallocManaged, Malloc<unsigned>)                    \
  X(hipExtMallocWithFlags, Malloc<unsigned>)               \
  X(hipMallocAsync, MallocAsync<void*>)                    \
  X(hipMallocFromPoolAsync, MallocAsync<void*, void*>)     \
  X(hipMemPoolCreate, Devices::MemPoolCreate)              \
  X(hipDeviceGetMemPool, Devices::DeviceGetMemPool)        \
  X(hipDeviceGetDefaultMemPool, Devices::DeviceGetMemPool) \
  X(hipMemCreate, MemCreate)                               \
  X(hipMallocPitch, MallocPitch<>)                         \
  X(hipMemAllocPitch, MallocPitch<unsigned>)               \
  X(hipMalloc3D, Malloc3d)                                 \
  X(hipMallocArray, MallocArray)                           \
  X(hipMalloc3DArray, Malloc3dArray)                       \
  X(hipMallocMipmappedArray, MallocMipmappedArray)         \
  X(hipArrayCreate, ArrayCreate)                           \
  X(hipArray3DCreate, Array3dCreate)                       \
  X(hipMipmappedArrayCreate, MipmappedArrayCreate)         \
  X(hipGraphAddMemAllocNode, GraphAddMemAllocNode)         \
  X(hipFree, Free<>)                                       \
  X(hipFreeAsync, Free<void*>)                             \
  X(hipFreeArray, Free<>)                                  \
  X(hipArrayDestroy, Free<>)                               \
  X(hipFreeMipmappedArray, Free<>)                         \
  X(hipMipmappedArrayDestroy, Free<>)                      \
  X(hipMemRelease, Free<>)                                 \
  X(hipDeviceReset, DeviceReset)                           \
  X(hipMemGetInfo, MemGetInfo)                             \
  X(hipDeviceTotalMem, DeviceTotalMem<0>)                  \
  X(hipGetDeviceProperties, DeviceTotalMem<256>)           \
  X(hipGetDevicePropertiesR0000, DeviceTotalMem<256>)      \
  X(hipGetDevicePropertiesR0600, DeviceTotalMem<288>)      \
  X(hipGetProcAddress, GetProcAddress)

HIP_CALLS(LIMITER_DEFINE)
constexpr Hook kHooks[] = {HIP_CALLS(LIMITER_ROW)};

}  // namespace

std::span<const Hook> HipHooks() { return kHooks; }

}  // namespace accelslice::limiter
