// The calls of CUDA's driver API, through which the runtime and every library allocate. A handler
// is named for the first call that has its shape.

#include <dlfcn.h>

#include <cstddef>

#include "backends/limiter/account.h"
#include "backends/limiter/cuda_structs.h"
#include "backends/limiter/hooks.h"
#include "backends/limiter/keeping_pools.h"
#include "backends/limiter/ordinals.h"

namespace accelslice::limiter {
namespace {

constexpr int kOutOfMemory = 2;
constexpr int kNotInitialized = 3;

// The owner of stream-ordered memory, which outlives any context.
constexpr uintptr_t kPool = 1;

constinit RuntimeCall<uintptr_t*> get_context{"cuCtxGetCurrent"};
constinit RuntimeCall<int*> get_context_device{"cuCtxGetDevice"};
constinit RuntimeCall<uintptr_t> push_context{"cuCtxPushCurrent_v2"};
constinit RuntimeCall<uintptr_t*> pop_context{"cuCtxPopCurrent_v2"};
constinit RuntimeCall<void*, uintptr_t*> get_stream_context{"cuStreamGetCtx"};
constinit RuntimeCall<char*, int, int> get_bus_id{"cuDeviceGetPCIBusId"};
constinit RuntimeCall<int*, int, int> get_device_attribute{"cuDeviceGetAttribute"};
constinit RuntimeCall<int, unsigned*, int*> get_primary_state{"cuDevicePrimaryCtxGetState"};

struct Cuda {
  static Device FindDevice(int ordinal) {
    char text[32] = {};
    const char* next = text;
    uint64_t address = 0;
    return get_bus_id(text, sizeof text - 1, ordinal) && TakePciAddress(next, address)
               ? DeviceAt(address)
               : kUnknownDevice;
  }

  static int CurrentOrdinal() {
    int ordinal = -1;
    return get_context_device(&ordinal) ? ordinal : -1;
  }

  static int OrdinalOf(void* stream) {
    uintptr_t context = 0;
    if (!get_stream_context(stream, &context) || !push_context(context)) return -1;
    const int ordinal = CurrentOrdinal();
    pop_context(&context);
    return ordinal;
  }
};
using Devices = Ordinals<Cuda>;

// By device: its primary context, while that is in the account.
constexpr unsigned kMaxDevices = 64;
constinit std::atomic<void*> primary_contexts[kMaxDevices];

uint64_t RoundUp(uint64_t bytes, uint64_t unit) {
  return bytes == 0 ? 0 : ImageBytes(unit, (bytes - 1) / unit + 1, 1, 1);
}

template <typename Call>
int LimitCall(Device device, uint64_t bytes, uintptr_t owner, void* const* result, Call allocate) {
  KeepingPools::On(device).MakeRoomFor(bytes);
  return Allocating([&] { return device; }, bytes, result, kOutOfMemory, allocate, owner);
}

template <typename... Rest>
int Limit(Device device, uint64_t bytes, uintptr_t owner, int (*real)(void**, Rest...),
          void** result, Rest... rest) {
  return LimitCall(device, bytes, owner, result, [&] { return real(result, rest...); });
}

// For memory that ends with the current context. The driver takes it in pages of 2 MiB, which only
// small allocations share.
template <typename... Rest>
int LimitInContext(uint64_t bytes, int (*real)(void**, Rest...), void** result, Rest... rest) {
  constexpr uint64_t kPage = 2 << 20;
  uintptr_t context = 0;
  get_context(&context);
  return Limit(Devices::Current(), bytes > kPage / 2 ? RoundUp(bytes, kPage) : bytes, context, real,
               result, rest...);
}

template <typename... Rest>
int MemAlloc(int (*real)(void**, size_t, Rest...), void** result, size_t bytes, Rest... rest) {
  return LimitInContext(bytes, real, result, bytes, rest...);
}

int MemAllocPitch(int (*real)(void**, size_t*, size_t, size_t, unsigned), void** result,
                  size_t* pitch, size_t width, size_t height, unsigned element) {
  return LimitInContext(ImageBytes(RoundUp(width, 512), height, 1, 1), real, result, pitch, width,
                        height, element);
}

template <typename Descriptor, typename... Levels>
int ArrayCreate(int (*real)(void**, const Descriptor*, Levels...), void** result,
                const Descriptor* array, Levels... levels) {
  return LimitInContext(ArrayBytes(array, levels...), real, result, array, levels...);
}

template <typename... Rest>
int MemAllocAsync(int (*real)(void**, size_t, Rest...), void** result, size_t bytes, Rest... rest) {
  if (Outermost::Passed() || result == nullptr) return real(result, bytes, rest...);
  const Device device = Devices::OfStream(rest...);
  KeepingPools& pools = KeepingPools::On(device);
  const uint64_t reused = pools.Reuse(bytes);
  const bool fits = Reserve(device, bytes - reused);
  const Outermost scope;
  const int status = fits ? real(result, bytes, rest...) : kOutOfMemory;
  if (status == 0) {
    Remember(Key(*result), {bytes, kPool, device});
  } else {
    if (fits) Unreserve(device, bytes - reused);
    pools.Keep(reused);
  }
  return status;
}

void GiveBackOrKeep(Allocation freed) {
  freed.owner == kPool ? KeepingPools::On(freed.device).Keep(freed.bytes) : GiveBack(freed);
}

template <typename... Rest>
int MemFree(int (*real)(void*, Rest...), void* allocation, Rest... rest) {
  return Freeing<GiveBackOrKeep>(allocation, [&] { return real(allocation, rest...); });
}

KeepingPools& PoolsBeside(void* pool) { return KeepingPools::On(Devices::OfStream(pool, nullptr)); }

int MemPoolSetAttribute(int (*real)(void*, int, uint64_t*), void* pool, int attribute,
                        uint64_t* value) {
  constexpr int kReleaseThreshold = 4;
  const int status = real(pool, attribute, value);
  if (status == 0 && attribute == kReleaseThreshold && *value != 0) PoolsBeside(pool).Add(pool);
  return status;
}

int MemPoolTrimTo(int (*real)(void*, size_t), void* pool, size_t bytes) {
  const int status = real(pool, bytes);
  PoolsBeside(pool).GiveBackReleased();
  return status;
}

int MemPoolDestroy(int (*real)(void*), void* pool) {
  KeepingPools& pools = PoolsBeside(pool);
  pools.Remove(pool);
  const int status = real(pool);
  pools.GiveBackReleased();
  return status;
}

int MemCreate(int (*real)(void**, size_t, const AllocationProperties*, uint64_t), void** result,
              size_t bytes, const AllocationProperties* properties, uint64_t flags) {
  return Limit(Devices::Of(properties), DeviceBytes(bytes, properties), 0, real, result, bytes,
               properties, flags);
}

int MemRetainAllocationHandle(int (*real)(void**, void*), void** result, void* address) {
  const int status = real(result, address);
  if (status == 0) Retain(Key(*result));
  return status;
}

int MemMap(int (*real)(void*, size_t, size_t, void*, uint64_t), void* address, size_t size,
           size_t offset, void* handle, uint64_t flags) {
  const int status = real(address, size, offset, handle, flags);
  if (status == 0) RememberMapping(Key(address), size, Key(handle));
  return status;
}

// Here and for a context, forgetting comes first: another thread may get the same handle at once.
int MemUnmap(int (*real)(void*, size_t), void* address, size_t size) {
  const Untied untied = ForgetMappings(Key(address), size);
  const int status = real(address, size);
  untied.GiveBack();
  return status;
}

// A graph's memory counts from its allocation node to its free node, as it does in a capture.
template <typename Call>
int AddAllocationNode(AllocationNode& node, Call add) {
  return LimitCall(Devices::Of(&node.pool), node.bytes, 0, &node.address, add);
}

int GraphAddMemAllocNode(int (*real)(void*, void*, void*, size_t, AllocationNode*), void* result,
                         void* graph, void* dependencies, size_t count, AllocationNode* node) {
  const auto add = [&] { return real(result, graph, dependencies, count, node); };
  return node == nullptr ? add() : AddAllocationNode(*node, add);
}

int GraphAddMemFreeNode(int (*real)(void*, void*, void*, size_t, void*), void* result, void* graph,
                        void* dependencies, size_t count, void* address) {
  return Freeing(address, [&] { return real(result, graph, dependencies, count, address); });
}

struct AnyNode {
  enum { kAllocation = 10, kFree = 11 };

  int type, reserved[3];
  union {
    AllocationNode allocation;
    void* address_to_free;
  };
};

template <typename... Edges>
int GraphAddNode(int (*real)(void*, void*, Edges..., size_t, AnyNode*), void* result, void* graph,
                 Edges... edges, size_t count, AnyNode* node) {
  const auto add = [&] { return real(result, graph, edges..., count, node); };
  if (node == nullptr) return add();
  if (node->type == AnyNode::kAllocation) return AddAllocationNode(node->allocation, add);
  return node->type == AnyNode::kFree ? Freeing(node->address_to_free, add) : add();
}

// An estimate: most of a context is a stack for each thread that the card can hold. Measuring it
// would also count what the card's other containers allocate meanwhile.
uint64_t ContextBytes(int device) {
  constexpr int kMultiprocessors = 16;
  constexpr int kThreadsPerMultiprocessor = 39;
  constexpr uint64_t kBytesPerThread = 2048;
  int multiprocessors = 0;
  int threads = 0;
  get_device_attribute(&multiprocessors, kMultiprocessors, device);
  get_device_attribute(&threads, kThreadsPerMultiprocessor, device);
  return kBytesPerThread * multiprocessors * threads;
}

Untied ForgetContext(void* context) {
  if (context == nullptr) return {};
  Untied untied = ForgetAllOf(Key(context));
  untied.Add(Forget(Key(context)));
  return untied;
}

template <typename... Options>
int CtxCreate(int (*real)(void**, Options..., int), void** result, Options... options, int device) {
  return Limit<Options..., int>(Devices::At(device), ContextBytes(device), 0, real, result,
                                options..., device);
}

int CtxDestroy(int (*real)(void*), void* context) {
  const Untied untied = ForgetContext(context);
  const int status = real(context);
  untied.GiveBack();
  return status;
}

int PrimaryCtxRetain(int (*real)(void**, unsigned), void** result, unsigned device) {
  if (device >= kMaxDevices || primary_contexts[device] != nullptr) return real(result, device);
  const auto ordinal = static_cast<int>(device);
  const int status = Limit(Devices::At(ordinal), ContextBytes(ordinal), 0, real, result, device);
  if (status == 0) primary_contexts[device] = *result;
  return status;
}

// Only a reset or the last release ends the context.
int PrimaryCtxRelease(int (*real)(unsigned), unsigned device) {
  const int status = real(device);
  unsigned flags = 0;
  int active = 1;
  if (status == 0) get_primary_state(static_cast<int>(device), &flags, &active);
  if (active == 0 && device < kMaxDevices)
    ForgetContext(primary_contexts[device].exchange(nullptr)).GiveBack();
  return status;
}

int MemGetInfo(int (*real)(size_t*, size_t*), size_t* free, size_t* total) {
  const int status = real(free, total);
  if (status != 0) return status;
  const Device device = Devices::Current();
  KeepingPools::On(device).GiveBackReleased();
  if (free != nullptr) *free = CapFree(device, *free);
  if (total != nullptr) *total = CapTotal(device, *total);
  return status;
}

int DeviceTotalMem(int (*real)(size_t*, int), size_t* total, int device) {
  const int status = real(total, device);
  if (status == 0) *total = CapTotal(Devices::At(device), *total);
  return status;
}

// The version and the flags choose among functions that differ in their arguments. So the hook is
// chosen by the address that the driver answers with, and never by the name that was asked for.
template <typename... Detail>
int GetProcAddress(int (*real)(const char*, void**, int, uint64_t, Detail...), const char* name,
                   void** result, int version, uint64_t flags, Detail... detail) {
  const int status = real(name, result, version, flags, detail...);
  Dl_info symbol;
  if (status == 0 && dladdr(*result, &symbol) != 0 && symbol.dli_saddr == *result)
    *result = Wrap(symbol.dli_sname, *result);
  return status;
}

#define CUDA_CALLS(X)                                                 \
  X(cuMemAlloc_v2, MemAlloc<>)                                        \
  X(cuMemAllocManaged, MemAlloc<unsigned>)                            \
  X(cuMemAllocPitch_v2, MemAllocPitch)                                \
  X(cuArrayCreate_v2, ArrayCreate<ArrayDescriptor>)                   \
  X(cuArray3DCreate_v2, ArrayCreate<Array3dDescriptor>)               \
  X(cuMipmappedArrayCreate, ArrayCreate<Array3dDescriptor, unsigned>) \
  X(cuMemAllocAsync, MemAllocAsync<void*>)                            \
  X(cuMemAllocAsync_ptsz, MemAllocAsync<void*>)                       \
  X(cuMemAllocFromPoolAsync, MemAllocAsync<void*, void*>)             \
  X(cuMemAllocFromPoolAsync_ptsz, MemAllocAsync<void*, void*>)        \
  X(cuMemFree_v2, MemFree<>)                                          \
  X(cuMemFreeAsync, MemFree<void*>)                                   \
  X(cuMemFreeAsync_ptsz, MemFree<void*>)                              \
  X(cuArrayDestroy, MemFree<>)                                        \
  X(cuMipmappedArrayDestroy, MemFree<>)                               \
  X(cuMemPoolCreate, Devices::MemPoolCreate)                          \
  X(cuDeviceGetMemPool, Devices::DeviceGetMemPool)                    \
  X(cuDeviceGetDefaultMemPool, Devices::DeviceGetMemPool)             \
  X(cuMemPoolSetAttribute, MemPoolSetAttribute)                       \
  X(cuMemPoolTrimTo, MemPoolTrimTo)                                   \
  X(cuMemPoolDestroy, MemPoolDestroy)                                 \
  X(cuMemCreate, MemCreate)                                           \
  X(cuMemRetainAllocationHandle, MemRetainAllocationHandle)           \
  X(cuMemRelease, MemFree<>)                                          \
  X(cuMemMap, MemMap)                                                 \
  X(cuMemUnmap, MemUnmap)                                             \
  X(cuGraphAddMemAllocNode, GraphAddMemAllocNode)                     \
  X(cuGraphAddMemFreeNode, GraphAddMemFreeNode)                       \
  X(cuGraphAddNode, GraphAddNode<void*>)                              \
  X(cuGraphAddNode_v2, GraphAddNode<void*, void*>)                    \
  X(cuGraphAddNode_v3, GraphAddNode<void*, void*>)                    \
  X(cuCtxCreate_v2, CtxCreate<unsigned>)                              \
  X(cuCtxCreate_v3, CtxCreate<void*, int, unsigned>)                  \
  X(cuCtxCreate_v4, CtxCreate<void*, unsigned>)                       \
  X(cuCtxDestroy, CtxDestroy)                                         \
  X(cuCtxDestroy_v2, CtxDestroy)                                      \
  X(cuDevicePrimaryCtxRetain, PrimaryCtxRetain)                       \
  X(cuDevicePrimaryCtxRelease, PrimaryCtxRelease)                     \
  X(cuDevicePrimaryCtxRelease_v2, PrimaryCtxRelease)                  \
  X(cuDevicePrimaryCtxReset, PrimaryCtxRelease)                       \
  X(cuDevicePrimaryCtxReset_v2, PrimaryCtxRelease)                    \
  X(cuMemGetInfo_v2, MemGetInfo)                                      \
  X(cuDeviceTotalMem_v2, DeviceTotalMem)                              \
  X(cuGetProcAddress, GetProcAddress<>)                               \
  X(cuGetProcAddress_v2, GetProcAddress<void*>)

CUDA_CALLS(LIMITER_DEFINE)
constexpr Hook kHooks[] = {CUDA_CALLS(LIMITER_ROW)};

}  // namespace

std::span<const Hook> CudaHooks() { return kHooks; }

}  // namespace accelslice::limiter
