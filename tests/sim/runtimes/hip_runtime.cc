// A stand-in for libamdhip64.so.6. Like the real one, it takes its memory from ROCr, and answers
// hipGetProcAddress with its own addresses.

#include <dlfcn.h>

#include <cstring>
#include <initializer_list>

#include "tests/sim/runtimes/cards.h"
#include "tests/sim/runtimes/rocm.h"

namespace rocm {
namespace {

constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;

// Of the last graph that was given an allocation node.
size_t graph_bytes = 0;

int current = 0;

// A stream or a pool is three more than its device. The handles below are the default streams.
constexpr uintptr_t kLegacyStream = 1;
constexpr uintptr_t kFirstHandle = 3;
void* HandleOn(int device) { return reinterpret_cast<void*>(kFirstHandle + device); }
int DeviceOf(void* handle) {
  const auto number = reinterpret_cast<uintptr_t>(handle);
  return number < kFirstHandle ? current : static_cast<int>(number - kFirstHandle);
}

int Take(void** result, size_t bytes, int device = current) {
  if (result == nullptr || bytes == 0) return kInvalidValue;
  return hsa_amd_memory_pool_allocate(kGpuPool + device, bytes, 0, result) == 0 ? 0 : kOutOfMemory;
}

int Give(void* address) { return hsa_amd_memory_pool_free(address) == 0 ? 0 : kInvalidValue; }

size_t Volume(Extent extent) { return extent.width * extent.height * extent.depth; }

int Total(size_t* total) {
  *total = kCardBytes;
  return 0;
}

}  // namespace

int hipMalloc(void** result, size_t bytes) { return Take(result, bytes); }
int hipMallocManaged(void** result, size_t bytes, unsigned) { return Take(result, bytes); }
int hipExtMallocWithFlags(void** result, size_t bytes, unsigned) { return Take(result, bytes); }
int hipMallocAsync(void** result, size_t bytes, void* stream) {
  return Take(result, bytes, DeviceOf(stream));
}
int hipMallocFromPoolAsync(void** result, size_t bytes, void* pool, void*) {
  return Take(result, bytes, DeviceOf(pool));
}
int hipMemCreate(void** result, size_t bytes, void*, uint64_t) { return Take(result, bytes); }

// Images take less here than they should, so that a test cannot pass on the ROCr layer's count.
int hipMallocPitch(void** result, size_t*, size_t width, size_t) { return Take(result, width); }
int hipMemAllocPitch(void** result, size_t*, size_t width, size_t, unsigned) {
  return Take(result, width);
}
int hipMalloc3D(Pitched* result, Extent extent) {
  return Take(&result->address, Volume(extent) / 2);
}
int hipMallocArray(void** result, const Channels*, size_t width, size_t, unsigned) {
  return Take(result, width);
}
int hipMalloc3DArray(void** result, const Channels*, Extent extent, unsigned) {
  return Take(result, Volume(extent));
}
int hipMallocMipmappedArray(void** result, const Channels*, Extent extent, unsigned levels,
                            unsigned) {
  return Take(result, Volume(extent) * levels);
}
int hipArrayCreate(void** result, const Array* array) { return Take(result, array->width); }
int hipArray3DCreate(void** result, const Array3d* array) { return Take(result, array->width); }
int hipMipmappedArrayCreate(void** result, const Array3d* array, unsigned levels) {
  return Take(result, array->width * levels);
}

int hipGraphAddMemAllocNode(void**, void*, void*, size_t, AllocNode* node) {
  graph_bytes = node->bytes;
  return 0;
}

int hipGraphLaunch(void*, void*) {
  void* address = nullptr;
  return Take(&address, graph_bytes);
}

int hipFree(void* address) { return address == nullptr ? 0 : Give(address); }
int hipFreeAsync(void* address, void*) { return Give(address); }
int hipFreeArray(void* array) { return Give(array); }
int hipArrayDestroy(void* array) { return Give(array); }
int hipFreeMipmappedArray(void* array) { return Give(array); }
int hipMipmappedArrayDestroy(void* array) { return Give(array); }
int hipMemRelease(void* handle) { return Give(handle); }
int hipDeviceReset() { return 0; }
int hipLaunchKernel() { return 0; }

int hipSetDevice(int device) {
  if (!IsCard(device)) return kInvalidValue;
  current = device;
  return 0;
}
int hipGetDevice(int* device) { return hipStreamGetDevice(nullptr, device); }
int hipStreamGetDevice(void* stream, int* device) {
  // HIP follows this handle as a pointer.
  if (reinterpret_cast<uintptr_t>(stream) == kLegacyStream) __builtin_trap();
  *device = DeviceOf(stream);
  return 0;
}
int hipStreamCreate(void** stream) {
  *stream = HandleOn(current);
  return 0;
}
int hipDeviceGetDefaultMemPool(void** pool, int device) {
  *pool = HandleOn(device);
  return 0;
}

// Like the real one, it reads the properties, through a call that can be intercepted.
int hipDeviceGetPCIBusId(char* text, int size, int device) {
  Properties properties;
  hipGetDevicePropertiesR0600(&properties, device);
  return PrintBusId(text, size, device) ? 0 : kInvalidValue;
}

int hipMemGetInfo(size_t* free, size_t* total) { return Total(free) | Total(total); }
int hipDeviceTotalMem(size_t* total, int) { return Total(total); }
int hipGetDeviceProperties(OldProperties* properties, int) { return Total(&properties->total); }
int hipGetDevicePropertiesR0000(OldProperties* properties, int) {
  return Total(&properties->total);
}
int hipGetDevicePropertiesR0600(Properties* properties, int) { return Total(&properties->total); }

int hipDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute == kMultiprocessorCount)
    return hsa_agent_get_info(kGpuAgent + device, 0xa014, value);
  if (attribute == kPhysicalMultiprocessorCount)
    return hsa_agent_get_info(kGpuAgent + device, 0xa002, value);
  return kInvalidValue;
}

// With dlvsym, which the limiter leaves alone, so that only its hook on this call can catch these.
int hipGetProcAddress(const char* name, void** result, int version, uint64_t, void*) {
  if (version >= 600 && strcmp(name, "hipGetDeviceProperties") == 0)
    name = "hipGetDevicePropertiesR0600";
  void* self = dlopen("libamdhip64.so.6", RTLD_LAZY | RTLD_NOLOAD);
  for (const char* tag : {"hip_4.2", "hip_4.3", "hip_5.1", "hip_5.5", "hip_6.0", "hip_6.1"}) {
    if ((*result = dlvsym(self, name, tag)) != nullptr) return 0;
  }
  return kInvalidValue;
}

}  // namespace rocm
