// HIP's and ROCr's calls, as far as the stand-ins have them. Written apart from the limiter's own
// view, with each struct's full layout.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocm {

inline constexpr size_t kCardBytes = size_t{64} << 30;
inline constexpr uint64_t kHostPool = 1;
inline constexpr uint64_t kGpuPool = 2;   // The first card's. The others' follow.
inline constexpr uint64_t kGpuAgent = 1;  // Likewise.
inline constexpr int kMultiprocessorCount = 63;
inline constexpr int kPhysicalMultiprocessorCount = 10015;

struct Extent {
  size_t width, height, depth;
};
struct Pitched {
  void* address;
  size_t pitch, width, height;
};
struct Channels {
  int x, y, z, w, kind;
};
struct Array {
  size_t width, height;
  int format;
  unsigned channels;
};
struct Array3d {
  size_t width, height, depth;
  int format;
  unsigned channels, flags;
};
struct AllocNode {
  int type, handle_types, location[2];
  void* security;
  char reserved[64];
  void* access;
  size_t access_count, bytes;
  void* address;
};
struct OldProperties {
  char name[256];
  size_t total;
};
struct Properties {
  char name[256], uuid[16], luid[8];
  unsigned node_mask;
  size_t total;
};
static_assert(offsetof(Properties, total) == 288);

extern "C" {
int hipMalloc(void**, size_t);
int hipMallocManaged(void**, size_t, unsigned);
int hipExtMallocWithFlags(void**, size_t, unsigned);
int hipMallocAsync(void**, size_t, void* stream);
int hipMallocFromPoolAsync(void**, size_t, void* pool, void* stream);
int hipMemCreate(void**, size_t, void* properties, uint64_t flags);
int hipMallocPitch(void**, size_t* pitch, size_t width, size_t height);
int hipMemAllocPitch(void**, size_t* pitch, size_t width, size_t height, unsigned element);
int hipMalloc3D(Pitched*, Extent);
int hipMallocArray(void**, const Channels*, size_t width, size_t height, unsigned flags);
int hipMalloc3DArray(void**, const Channels*, Extent, unsigned flags);
int hipMallocMipmappedArray(void**, const Channels*, Extent, unsigned levels, unsigned flags);
int hipArrayCreate(void**, const Array*);
int hipArray3DCreate(void**, const Array3d*);
int hipMipmappedArrayCreate(void**, const Array3d*, unsigned levels);
int hipGraphAddMemAllocNode(void**, void* graph, void* dependencies, size_t, AllocNode*);
int hipGraphLaunch(void* graph, void* stream);
int hipFree(void*);
int hipFreeAsync(void*, void* stream);
int hipFreeArray(void*);
int hipArrayDestroy(void*);
int hipFreeMipmappedArray(void*);
int hipMipmappedArrayDestroy(void*);
int hipMemRelease(void*);
int hipDeviceReset();
int hipMemGetInfo(size_t* free, size_t* total);
int hipDeviceTotalMem(size_t*, int device);
int hipGetDeviceProperties(OldProperties*, int device);
int hipGetDevicePropertiesR0000(OldProperties*, int device);
int hipGetDevicePropertiesR0600(Properties*, int device);
int hipDeviceGetAttribute(int*, int attribute, int device);
int hipGetProcAddress(const char*, void**, int version, uint64_t flags, void* status);
int hipLaunchKernel();
int hipSetDevice(int);
int hipGetDevice(int*);
int hipDeviceGetPCIBusId(char*, int size, int device);
int hipStreamCreate(void**);
int hipStreamGetDevice(void* stream, int*);
int hipDeviceGetDefaultMemPool(void**, int device);

int hsa_memory_allocate(uint64_t region, size_t, void**);
int hsa_amd_memory_pool_allocate(uint64_t pool, size_t, uint32_t flags, void**);
int hsa_amd_vmem_handle_create(uint64_t pool, size_t, int type, uint64_t flags, void**);
int hsa_memory_free(void*);
int hsa_amd_memory_pool_free(void*);
int hsa_amd_vmem_handle_release(void*);
int hsa_amd_memory_pool_get_info(uint64_t pool, int attribute, void*);
int hsa_agent_get_info(uint64_t agent, int attribute, void*);
int hsa_iterate_agents(int (*visit)(uint64_t agent, void*), void*);
int hsa_amd_agent_iterate_memory_pools(uint64_t agent, int (*visit)(uint64_t pool, void*), void*);
}

}  // namespace rocm
