#include <cuda.h>
#include <dlfcn.h>
#include <nvml.h>

#include "tests/sim/runtimes/workload.h"

namespace workload {
namespace {

// Each shape holds one MiB.
constexpr CUDA_ARRAY_DESCRIPTOR kArray = {512, 512, CU_AD_FORMAT_HALF, 2};
constexpr CUDA_ARRAY3D_DESCRIPTOR kArray3d = {64, 64, 64, CU_AD_FORMAT_UNSIGNED_INT8, 4};
constexpr CUDA_ARRAY3D_DESCRIPTOR kSparse = {
    64, 64, 64, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SPARSE};

void* Dlsym(const std::string& name) {
  return dlsym(dlopen(name[0] == 'n' ? "libnvidia-ml.so.1" : "libcuda.so.1", RTLD_LAZY),
               name.c_str());
}

// As cudart does, it first asks cuGetProcAddress for itself, and then gives only bare names.
void* ProcAddress(bool old, const std::string& name) {
  const std::string bare = name.substr(0, name.find('_'));
  const std::map<std::string, int> versions = {
      {"", 2000}, {"_ptsz", 11020}, {"_v2", 3020}, {"_v3", 11040}, {"_v4", 12050}};
  const int version = versions.at(name.substr(bare.size()));
  const cuuint64_t flags =
      name.ends_with("_ptsz") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
  void* found = nullptr;
  if (old) {
    using Get = decltype(&cuGetProcAddress);
    reinterpret_cast<Get>(Dlsym("cuGetProcAddress"))("cuGetProcAddress", &found, 2000, 0);
    reinterpret_cast<Get>(found)(bare.c_str(), &found, version, flags);
  } else {
    using Get = decltype(&cuGetProcAddress_v2);
    reinterpret_cast<Get>(Dlsym("cuGetProcAddress_v2"))("cuGetProcAddress", &found, 12000, 0,
                                                        nullptr);
    reinterpret_cast<Get>(found)(bare.c_str(), &found, version, flags, nullptr);
  }
  return found;
}

template <typename Function>
Function* Reach(const std::string& route, const char* name, Function* linked) {
  if (route == "linked") return linked;
  const bool by_dlsym = route == "dlsym" || name[0] == 'n';
  return reinterpret_cast<Function*>(by_dlsym ? Dlsym(name)
                                              : ProcAddress(route.starts_with("old"), name));
}

// The workload holds each address or handle as a `void*`.
struct Out {
  template <typename Handle>
  operator Handle*() const {  // NOLINT(google-explicit-constructor)
    return reinterpret_cast<Handle*>(result);
  }
  void** result;
};
struct Held {
  template <typename Handle>
  operator Handle() const {  // NOLINT(google-explicit-constructor)
    return reinterpret_cast<Handle>(allocation);
  }
  void* allocation;
};

#define CALL(name, ...) Reach(route, #name, name)(__VA_ARGS__)
#define ALLOCATE_AS(label, name, ...) \
  calls.allocate[label] = [=](void** out) { return CALL(name, Out{out}, __VA_ARGS__); }
#define ALLOCATE(name, ...) ALLOCATE_AS(#name, name, __VA_ARGS__)
#define FREE(name, ...) \
  calls.free[#name] = [=](void* held) { return CALL(name, Held{held} __VA_OPT__(, ) __VA_ARGS__); }
#define ACT(name, ...) calls.act[#name] = [=] { return CALL(name, __VA_ARGS__); }
#define ASK(label, start, figure, name, ...)              \
  calls.ask[label] = [=] {                                \
    auto out = start;                                     \
    return CALL(name, __VA_ARGS__) == 0 ? out.figure : 0; \
  }

void AddAllocators(const std::string& route, Calls& calls) {
  static size_t pitch = 0;
  ALLOCATE(cuMemAlloc_v2, kMib);
  ALLOCATE(cuMemAllocManaged, kMib, CU_MEM_ATTACH_GLOBAL);
  ALLOCATE(cuMemAllocPitch_v2, &pitch, 600, 1024, 4);
  ALLOCATE(cuArrayCreate_v2, &kArray);
  ALLOCATE(cuArray3DCreate_v2, &kArray3d);
  ALLOCATE(cuMipmappedArrayCreate, &kArray3d, 1);
  ALLOCATE_AS("cuda-uneven", cuMemAlloc_v2, kMib + 1);
  ALLOCATE_AS("cuda-huge", cuMemAlloc_v2, SIZE_MAX);
  ALLOCATE_AS("cuda-invalid", cuMemAlloc_v2, 0);
  ALLOCATE_AS("cuda-sparse", cuArray3DCreate_v2, &kSparse);
  ALLOCATE_AS("cuda-32-bit", cuMemAlloc, 1 << 30);
  FREE(cuMemFree_v2);
  FREE(cuArrayDestroy);
  FREE(cuMipmappedArrayDestroy);
  calls.act["free-unknown"] = [=] { return CALL(cuMemFree_v2, 0x1000); };
}

void AddPools(const std::string& route, Calls& calls) {
  static uint64_t threshold = 4 * kMib;
  static CUstream stream = nullptr;
  static CUmemoryPool pool = nullptr;
  ACT(cuStreamCreate, &stream, 0);
  ACT(cuDeviceGetDefaultMemPool, &pool, device);
  calls.act["cuMemPoolCreate"] = [=] {
    const CUmemPoolProps properties = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, {device}}};
    return CALL(cuMemPoolCreate, &pool, &properties);
  };
  ALLOCATE(cuMemAllocAsync, kMib, stream);
  ALLOCATE(cuMemAllocAsync_ptsz, kMib, nullptr);
  ALLOCATE(cuMemAllocFromPoolAsync, kMib, pool, stream);
  ALLOCATE(cuMemAllocFromPoolAsync_ptsz, kMib, nullptr, nullptr);
  ALLOCATE_AS("cuda-async-5", cuMemAllocAsync, 5 * kMib, nullptr);
  FREE(cuMemFreeAsync, nullptr);
  FREE(cuMemFreeAsync_ptsz, nullptr);
  ACT(cuMemPoolSetAttribute, nullptr, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
  ACT(cuMemPoolTrimTo, nullptr, 2 * kMib);
  ACT(cuMemPoolDestroy, nullptr);
  ACT(cuCtxSynchronize);
  ACT(cuStreamEndCapture, nullptr, nullptr);
  ASK("cuda-pool", nvmlMemory_t(), used, cuMemPoolGetAttribute, nullptr,
      CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &out.used);
}

void AddVirtualMemory(const std::string& route, Calls& calls) {
  static constexpr CUmemAllocationProp kOnHost = {.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA}};
  static constexpr CUdeviceptr kRange = CUdeviceptr{1} << 40;
  static size_t mapped = 0;
  static CUmemGenericAllocationHandle retained = 0;
  calls.allocate["cuMemCreate"] = [=](void** out) {
    const CUmemAllocationProp on_device = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, {device}}};
    return CALL(cuMemCreate, Out{out}, kMib, &on_device, 0);
  };
  ALLOCATE_AS("cuda-host", cuMemCreate, kMib, &kOnHost, 0);
  FREE(cuMemRelease);
  calls.free["map-and-release"] = [=](void* held) {
    mapped += kMib;
    return CALL(cuMemMap, kRange + mapped - kMib, kMib, 0, Held{held}, 0) |
           CALL(cuMemRelease, Held{held});
  };
  calls.free["map-and-unmap"] = [=](void* held) {
    return CALL(cuMemMap, kRange, kMib, 0, Held{held}, 0) | CALL(cuMemUnmap, kRange, kMib);
  };
  ACT(cuMemUnmap, kRange, mapped);
  ACT(cuMemRetainAllocationHandle, &retained, nullptr);
  ACT(cuMemRelease, retained);
}

void AddGraphs(const std::string& route, Calls& calls) {
  const auto add = [&](const char* name, const std::function<int(CUgraphNodeParams*)>& add_node) {
    calls.allocate[name] = [=](void** out) {
      CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc = {.bytesize = kMib}};
      node.alloc.poolProps.location = {CU_MEM_LOCATION_TYPE_DEVICE, {device}};
      const int status = add_node(&node);
      *out = reinterpret_cast<void*>(node.alloc.dptr);
      return status;
    };
    calls.free[name] = [=](void* held) {
      CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {Held{held}}};
      return add_node(&node);
    };
  };
#define NODES(name, ...) \
  add(#name,             \
      [=](CUgraphNodeParams* node) { return CALL(name, nullptr, nullptr, nullptr, __VA_ARGS__); })
  NODES(cuGraphAddNode, 0, node);
  NODES(cuGraphAddNode_v2, nullptr, 0, node);
  NODES(cuGraphAddNode_v3, nullptr, 0, node);
  NODES(cuGraphAddMemAllocNode, 0, reinterpret_cast<CUDA_MEM_ALLOC_NODE_PARAMS*>(&node->alloc));
  NODES(cuGraphAddMemFreeNode, 0, node->free.dptr);
}

// No argument but the device is zero, so a hook of another variant's shape would be noticed.
void AddContexts(const std::string& route, Calls& calls) {
  static CUcontext context = nullptr;
  static CUexecAffinityParam affinity;
  static CUctxCreateParams options;
  ALLOCATE(cuCtxCreate_v2, CU_CTX_SCHED_YIELD, device);
  ALLOCATE(cuCtxCreate_v3, &affinity, 1, CU_CTX_SCHED_YIELD, device);
  ALLOCATE(cuCtxCreate_v4, &options, CU_CTX_SCHED_YIELD, device);
  ALLOCATE(cuDevicePrimaryCtxRetain, device);
  FREE(cuCtxDestroy);
  FREE(cuCtxDestroy_v2);
  ACT(cuCtxCreate_v2, &context, 0, device);
  ACT(cuCtxDestroy_v2, context);
  ACT(cuDevicePrimaryCtxRetain, &context, device);
  ACT(cuDevicePrimaryCtxRelease, device);
  ACT(cuDevicePrimaryCtxRelease_v2, device);
  ACT(cuDevicePrimaryCtxReset, device);
  ACT(cuDevicePrimaryCtxReset_v2, device);
}

nvmlDevice_t NvmlDevice() { return reinterpret_cast<nvmlDevice_t>(intptr_t{device}); }

struct Memory {
  size_t free, total;
};

void AddQueries(const std::string& route, Calls& calls) {
  ASK("cuda-free", Memory(), free, cuMemGetInfo_v2, &out.free, &out.total);
  ASK("cuda-total", Memory(), total, cuMemGetInfo_v2, &out.free, &out.total);
  ASK("cuda-device", Memory(), total, cuDeviceTotalMem_v2, &out.total, device);
#define REPORT(figure)                                                                       \
  ASK("nvml-" #figure, nvmlMemory_t(), figure, nvmlDeviceGetMemoryInfo, NvmlDevice(), &out); \
  ASK("nvml-2-" #figure, nvmlMemory_v2_t{nvmlMemory_v2}, figure, nvmlDeviceGetMemoryInfo_v2, \
      NvmlDevice(), &out)
  REPORT(total);
  REPORT(free);
  REPORT(used);
  ASK("nvml-2-reserved", nvmlMemory_v2_t{nvmlMemory_v2}, reserved, nvmlDeviceGetMemoryInfo_v2,
      NvmlDevice(), &out);

  // Each succeeds if the look-up finds what it would without the limiter.
  calls.act["find-launch"] = [=] {
    Dl_info symbol;
    dladdr(reinterpret_cast<void*>(Reach(route, "cuLaunchKernel", cuLaunchKernel)), &symbol);
    return !std::string(symbol.dli_fname).ends_with("libcuda.so.1");
  };
  calls.act["find-unknown"] = [] { return ProcAddress(false, "cudnnCreate") != nullptr; };
  calls.act["find-elsewhere"] = [] {
    return dlsym(dlopen("libnvidia-ml.so.1", RTLD_LAZY), "cuMemAlloc_v2") != nullptr;
  };
}

}  // namespace

void AddCuda(const std::string& route, Calls& calls) {
  for (const auto add :
       {AddAllocators, AddPools, AddVirtualMemory, AddGraphs, AddContexts, AddQueries})
    add(route, calls);
}

}  // namespace workload
