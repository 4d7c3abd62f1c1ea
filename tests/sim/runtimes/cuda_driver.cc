// A stand-in for libcuda.so.1, with one pool for all its cards, and contexts of 2 MiB. Like the
// real one, it calls its own functions directly, and cuGetProcAddress picks a variant by version
// and flags.

#include <cuda.h>
#include <dlfcn.h>

#include <map>
#include <string>
#include <vector>

#include "tests/sim/runtimes/addresses.h"
#include "tests/sim/runtimes/cards.h"

namespace {

constexpr size_t kCardBytes = size_t{64} << 30;
constexpr CUresult kOk = CUDA_SUCCESS;

template <typename Handle>
CUresult Make(Handle* result) {
  if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
  NewAddress(uintptr_t{4} << 44, reinterpret_cast<void**>(result));
  return kOk;
}

// An address from the pool has its size in KiB in the top bits.
constexpr int kSizeShift = 48;

struct Pool {
  uint64_t used = 0;
  uint64_t reserved = 0;
  uint64_t threshold = 0;
} pool;

CUmemGenericAllocationHandle last_mapped = 0;

CUcontext current = nullptr;
std::vector<CUcontext> pushed_over;
std::map<CUcontext, CUdevice> devices;

struct Primary {
  CUcontext context = nullptr;
  int users = 0;
  bool is_active = false;
};
std::map<CUdevice, Primary> primaries;

CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
bool capture_is_ruined = false;

CUresult UnsafeInCapture() {
  capture_is_ruined |= capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  return kOk;
}

CUresult TakeFromPool(CUdeviceptr* result, size_t bytes) {
  if (const CUresult status = Make(result)) return status;
  *result |= bytes / 1024 << kSizeShift;
  pool.used += bytes;
  pool.reserved = std::max(pool.reserved, pool.used);
  return kOk;
}

CUresult GiveToPool(CUdeviceptr address) {
  pool.used -= (address >> kSizeShift) * 1024;
  return kOk;
}

CUresult Trim(uint64_t bytes) {
  pool.reserved = std::max(pool.used, std::min(pool.reserved, bytes));
  return kOk;
}

CUresult MakeContext(CUcontext* result, CUdevice device) {
  if (!IsCard(device)) return CUDA_ERROR_INVALID_DEVICE;
  Make(&current);
  *result = current;
  devices[current] = device;
  return kOk;
}

CUresult AddNode(CUgraphNodeParams* node) {
  return node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? Make(&node->alloc.dptr) : kOk;
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr_v1*, unsigned) { return CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuMemAlloc_v2(CUdeviceptr* out, size_t bytes) { return Make(bytes == 0 ? nullptr : out); }
CUresult cuMemAllocManaged(CUdeviceptr* out, size_t, unsigned) { return Make(out); }
CUresult cuMemAllocPitch_v2(CUdeviceptr* out, size_t*, size_t, size_t, unsigned) {
  return Make(out);
}
CUresult cuArrayCreate_v2(CUarray* out, const CUDA_ARRAY_DESCRIPTOR*) { return Make(out); }
CUresult cuArray3DCreate_v2(CUarray* out, const CUDA_ARRAY3D_DESCRIPTOR*) { return Make(out); }
CUresult cuMipmappedArrayCreate(CUmipmappedArray* out, const CUDA_ARRAY3D_DESCRIPTOR*, unsigned) {
  return Make(out);
}
CUresult cuMemFree_v2(CUdeviceptr address) { return GiveToPool(address); }
CUresult cuArrayDestroy(CUarray) { return kOk; }
CUresult cuMipmappedArrayDestroy(CUmipmappedArray) { return kOk; }

CUresult cuMemAllocAsync(CUdeviceptr* out, size_t bytes, CUstream) {
  return TakeFromPool(out, bytes);
}
CUresult cuMemAllocAsync_ptsz(CUdeviceptr* out, size_t bytes, CUstream) {
  return TakeFromPool(out, bytes);
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, size_t bytes, CUmemoryPool, CUstream) {
  return TakeFromPool(out, bytes);
}
CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr* out, size_t bytes, CUmemoryPool, CUstream) {
  return TakeFromPool(out, bytes);
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) { return GiveToPool(address); }
CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream) { return GiveToPool(address); }
CUresult cuMemPoolDestroy(CUmemoryPool) { return Trim(0); }
CUresult cuCtxSynchronize() { return Trim(pool.threshold); }

CUresult cuMemCreate(CUmemGenericAllocationHandle* out, size_t, const CUmemAllocationProp*,
                     unsigned long long) {
  return Make(out);
}
CUresult cuMemMap(CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  last_mapped = handle;
  return kOk;
}
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* out, void*) {
  *out = last_mapped;
  return kOk;
}
CUresult cuMemUnmap(CUdeviceptr, size_t) { return kOk; }
CUresult cuMemRelease(CUmemGenericAllocationHandle) { return kOk; }

CUresult cuGraphAddMemAllocNode(CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                                CUDA_MEM_ALLOC_NODE_PARAMS* node) {
  return Make(&node->dptr);
}
CUresult cuGraphAddMemFreeNode(CUgraphNode*, CUgraph, const CUgraphNode*, size_t, CUdeviceptr) {
  return kOk;
}
CUresult cuGraphAddNode(CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                        CUgraphNodeParams* node) {
  return AddNode(node);
}
CUresult cuGraphAddNode_v2(CUgraphNode*, CUgraph, const CUgraphNode*, const CUgraphEdgeData*,
                           size_t, CUgraphNodeParams* node) {
  return AddNode(node);
}
CUresult cuGraphAddNode_v3(CUgraphNode*, CUgraph, const CUgraphNode*, const CUgraphEdgeData*,
                           size_t, CUgraphNodeParams* node) {
  return AddNode(node);
}
CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, CUstream, void**, void**) {
  return kOk;
}

CUresult cuCtxCreate_v2(CUcontext* out, unsigned, CUdevice device) {
  return MakeContext(out, device);
}
CUresult cuCtxCreate_v3(CUcontext* out, CUexecAffinityParam*, int, unsigned, CUdevice device) {
  return MakeContext(out, device);
}
CUresult cuCtxCreate_v4(CUcontext* out, CUctxCreateParams*, unsigned, CUdevice device) {
  return MakeContext(out, device);
}
CUresult cuCtxDestroy(CUcontext) { return kOk; }
CUresult cuCtxDestroy_v2(CUcontext) { return kOk; }
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return cuDevicePrimaryCtxRelease_v2(device); }
CUresult cuDevicePrimaryCtxReset(CUdevice device) { return cuDevicePrimaryCtxReset_v2(device); }

CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice device) {
  Primary& primary = primaries[device];
  if (primary.context == nullptr) MakeContext(&primary.context, device);
  *out = current = primary.context;
  ++primary.users;
  primary.is_active = true;
  return kOk;
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  primaries[device].is_active &= --primaries[device].users > 0;
  return kOk;
}
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  primaries[device].is_active = false;
  return kOk;
}
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned*, int* active) {
  *active = primaries[device].is_active ? 1 : 0;
  return kOk;
}
CUresult cuCtxGetDevice(CUdevice* out) {
  if (current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *out = devices.at(current);
  return kOk;
}
CUresult cuCtxPushCurrent_v2(CUcontext context) {
  pushed_over.push_back(current);
  current = context;
  return kOk;
}
CUresult cuCtxPopCurrent_v2(CUcontext* out) {
  *out = current;
  current = pushed_over.back();
  pushed_over.pop_back();
  return kOk;
}

// A stream is its context.
CUresult cuStreamCreate(CUstream* out, unsigned) {
  *out = reinterpret_cast<CUstream>(current);
  return kOk;
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext* out) {
  *out = stream == nullptr ? current : reinterpret_cast<CUcontext>(stream);
  return kOk;
}
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* out, CUdevice) { return Make(out); }
CUresult cuMemPoolCreate(CUmemoryPool* out, const CUmemPoolProps*) { return Make(out); }
CUresult cuDeviceGetPCIBusId(char* text, int size, CUdevice device) {
  return PrintBusId(text, size, device) ? kOk : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuCtxGetCurrent(CUcontext* out) {
  *out = current;
  return kOk;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void* value) {
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    pool.threshold = *static_cast<uint64_t*>(value);
  return kOk;
}
CUresult cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void* value) {
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    *static_cast<uint64_t*>(value) = pool.reserved;
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT) *static_cast<uint64_t*>(value) = pool.used;
  return UnsafeInCapture();
}
CUresult cuMemPoolTrimTo(CUmemoryPool, size_t bytes) {
  Trim(bytes);
  return UnsafeInCapture();
}

// A capture is always under way, from the program's start.
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return kOk;
}
CUresult cuStreamEndCapture(CUstream, CUgraph*) {
  const bool intact = !capture_is_ruined && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  return intact ? kOk : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (!IsCard(device)) return CUDA_ERROR_INVALID_DEVICE;
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *value = 2;
  if (attribute == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) *value = 512;
  return kOk;
}
CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  *free = *total = kCardBytes;
  return kOk;
}
CUresult cuDeviceTotalMem_v2(size_t* total, CUdevice) {
  *total = kCardBytes;
  return kOk;
}

// With dlvsym, which the limiter leaves alone, so that only its hook on this call can catch these.
CUresult cuGetProcAddress_v2(const char* name, void** result, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult*) {
  void* self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const char* stream = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? "_ptsz" : "";
  const std::map<int, std::string> variants = {
      {0, ""}, {3020, "_v2"}, {11040, "_v3"}, {12050, "_v4"}};
  *result = nullptr;
  for (const auto& [since, suffix] : variants) {
    void* found = dlvsym(self, (name + suffix + stream).c_str(), "stand_in");
    if (version >= since && found != nullptr) *result = found;
  }
  return kOk;
}
CUresult cuGetProcAddress(const char* name, void** result, int version, cuuint64_t flags) {
  return cuGetProcAddress_v2(name, result, version, flags, nullptr);
}
