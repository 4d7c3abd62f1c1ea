// The calls of CUDA's driver API, through which the runtime and every library allocate. A handler
// is named for the first call that has its shape.

#include <dlfcn.h>
#include <pthread.h>

#include <cstddef>

#include "backends/limiter/account.h"
#include "backends/limiter/cuda_structs.h"
#include "backends/limiter/hooks.h"

namespace accelslice::limiter {
namespace {

constexpr int kOutOfMemory = 2;
constexpr int kNotInitialized = 3;

// The owner of stream-ordered memory, which outlives any context.
constexpr uintptr_t kPool = 1;

uintptr_t Key(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

// A function of the driver's that the limiter calls for itself.
template <typename... Arguments>
struct DriverCall {
  bool operator()(Arguments... arguments) {
    if (address.load() == nullptr) address = FindReal(name);
    const auto function = reinterpret_cast<int (*)(Arguments...)>(address.load());
    return function != nullptr && function(arguments...) == 0;
  }

  const char* name;
  std::atomic<void*> address;
};

constinit DriverCall<uintptr_t*> get_context{"cuCtxGetCurrent"};
constinit DriverCall<int*, int, int> get_device_attribute{"cuDeviceGetAttribute"};
constinit DriverCall<int, unsigned*, int*> get_primary_state{"cuDevicePrimaryCtxGetState"};
constinit DriverCall<void*, int, uint64_t*> get_pool_attribute{"cuMemPoolGetAttribute"};
constinit DriverCall<void*, size_t> trim_pool{"cuMemPoolTrimTo"};
constinit DriverCall<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};

// A pool with a release threshold keeps freed memory for its next allocation, so that memory stays
// in the account. Thread-safe.
class KeepingPools {
 public:
  void Add(void* pool) {
    Remove(pool);
    pthread_mutex_lock(&mutex_);
    if (count_ < kCapacity) pools_[count_++] = pool;
    pthread_mutex_unlock(&mutex_);
  }

  void Remove(void* pool) {
    pthread_mutex_lock(&mutex_);
    for (int i = 0; i < count_; ++i) {
      if (pools_[i] == pool) pools_[i] = pools_[--count_];
    }
    pthread_mutex_unlock(&mutex_);
  }

  // Takes over reserved bytes that have gone back to a pool.
  void Keep(uint64_t bytes) {
    if (count_ == 0) return Unreserve(bytes);
    kept_ += bytes;
  }

  // Hands out up to that many, still reserved.
  uint64_t Reuse(uint64_t bytes) {
    uint64_t kept = kept_.load();
    while (kept != 0 && !kept_.compare_exchange_weak(kept, kept > bytes ? kept - bytes : 0)) {
    }
    return kept < bytes ? kept : bytes;
  }

  // The driver too empties a process's pools before it lets an allocation fail.
  void MakeRoomFor(uint64_t bytes) {
    if (kept_ != 0 && CapFree(bytes) < bytes) GiveBackReleased(/*trim=*/true);
  }

  // Asks the pools what they still keep, and gives the rest back to the account.
  void GiveBackReleased(bool trim = false) {
    constexpr int kReservedNow = 5;
    constexpr int kUsedNow = 7;
    constexpr int kRelaxed = 2;
    const uint64_t kept = kept_.load();
    if (kept == 0) return;
    // In any other mode, these calls would ruin a graph that is being captured.
    int mode = kRelaxed;
    exchange_capture_mode(&mode);
    uint64_t idle = 0;
    pthread_mutex_lock(&mutex_);
    for (void* pool : std::span(pools_, count_)) {
      if (trim) trim_pool(pool, 0);
      uint64_t reserved = 0;
      uint64_t used = 0;
      get_pool_attribute(pool, kReservedNow, &reserved);
      get_pool_attribute(pool, kUsedNow, &used);
      if (reserved > used) idle += reserved - used;
    }
    pthread_mutex_unlock(&mutex_);
    exchange_capture_mode(&mode);
    if (idle < kept) Unreserve(Reuse(kept - idle));
  }

 private:
  static constexpr int kCapacity = 64;  // What further pools keep stops counting at a query.

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  void* pools_[kCapacity] = {};
  std::atomic<int> count_;
  std::atomic<uint64_t> kept_;
};

constinit KeepingPools pools;

// By device: its primary context, while that is in the account.
constexpr unsigned kMaxDevices = 64;
constinit std::atomic<void*> primary_contexts[kMaxDevices];

uint64_t RoundUp(uint64_t bytes, uint64_t unit) {
  return bytes == 0 ? 0 : ImageBytes(unit, (bytes - 1) / unit + 1, 1, 1);
}

template <typename... Rest>
int Limit(uint64_t bytes, uintptr_t owner, int (*real)(void**, Rest...), void** result,
          Rest... rest) {
  pools.MakeRoomFor(bytes);
  return Allocating(bytes, result, kOutOfMemory, [&] { return real(result, rest...); }, owner);
}

// For memory that ends with the current context. The driver takes it in pages of 2 MiB, which only
// small allocations share.
template <typename... Rest>
int LimitInContext(uint64_t bytes, int (*real)(void**, Rest...), void** result, Rest... rest) {
  constexpr uint64_t kPage = 2 << 20;
  uintptr_t context = 0;
  get_context(&context);
  return Limit(bytes > kPage / 2 ? RoundUp(bytes, kPage) : bytes, context, real, result, rest...);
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
  const uint64_t reused = pools.Reuse(bytes);
  const bool fits = Reserve(bytes - reused);
  const Outermost scope;
  const int status = fits ? real(result, bytes, rest...) : kOutOfMemory;
  if (status == 0) {
    Remember(Key(*result), {bytes, kPool});
  } else {
    if (fits) Unreserve(bytes - reused);
    pools.Keep(reused);
  }
  return status;
}

void GiveBackOrKeep(Allocation freed) {
  freed.owner == kPool ? pools.Keep(freed.bytes) : GiveBack(freed);
}

template <typename... Rest>
int MemFree(int (*real)(void*, Rest...), void* allocation, Rest... rest) {
  return Freeing<GiveBackOrKeep>(allocation, [&] { return real(allocation, rest...); });
}

int MemPoolSetAttribute(int (*real)(void*, int, uint64_t*), void* pool, int attribute,
                        uint64_t* value) {
  constexpr int kReleaseThreshold = 4;
  const int status = real(pool, attribute, value);
  if (status == 0 && attribute == kReleaseThreshold && *value != 0) pools.Add(pool);
  return status;
}

int MemPoolTrimTo(int (*real)(void*, size_t), void* pool, size_t bytes) {
  const int status = real(pool, bytes);
  pools.GiveBackReleased();
  return status;
}

int MemPoolDestroy(int (*real)(void*), void* pool) {
  pools.Remove(pool);
  const int status = real(pool);
  pools.GiveBackReleased();
  return status;
}

int MemCreate(int (*real)(void**, size_t, const AllocationProperties*, uint64_t), void** result,
              size_t bytes, const AllocationProperties* properties, uint64_t flags) {
  return Limit(DeviceBytes(bytes, properties), 0, real, result, bytes, properties, flags);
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
  const uint64_t bytes = ForgetMappings(Key(address), size);
  const int status = real(address, size);
  Unreserve(bytes);
  return status;
}

// A graph's memory counts from its allocation node to its free node, as it does in a capture.
template <typename Call>
int AddAllocationNode(AllocationNode& node, Call add) {
  pools.MakeRoomFor(node.bytes);
  return Allocating(node.bytes, &node.address, kOutOfMemory, add);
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

uint64_t ForgetContext(void* context) {
  return context == nullptr ? 0 : Forget(Key(context)).bytes + ForgetAllOf(Key(context));
}

template <typename... Options>
int CtxCreate(int (*real)(void**, Options..., int), void** result, Options... options, int device) {
  return Limit<Options..., int>(ContextBytes(device), 0, real, result, options..., device);
}

int CtxDestroy(int (*real)(void*), void* context) {
  const uint64_t bytes = ForgetContext(context);
  const int status = real(context);
  Unreserve(bytes);
  return status;
}

int PrimaryCtxRetain(int (*real)(void**, unsigned), void** result, unsigned device) {
  if (device >= kMaxDevices || primary_contexts[device] != nullptr) return real(result, device);
  const int status = Limit(ContextBytes(static_cast<int>(device)), 0, real, result, device);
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
    Unreserve(ForgetContext(primary_contexts[device].exchange(nullptr)));
  return status;
}

int MemGetInfo(int (*real)(size_t*, size_t*), size_t* free, size_t* total) {
  const int status = real(free, total);
  if (status != 0) return status;
  pools.GiveBackReleased();
  if (free != nullptr) *free = CapFree(*free);
  if (total != nullptr) *total = CapTotal(*total);
  return status;
}

int DeviceTotalMem(int (*real)(size_t*, int), size_t* total, int device) {
  const int status = real(total, device);
  if (status == 0) *total = CapTotal(*total);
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
