#include <dlfcn.h>

#include "tests/sim/runtimes/rocm.h"
#include "tests/sim/runtimes/workload.h"

namespace workload {
namespace {

// Each shape holds one MiB.
constexpr rocm::Channels kFloat = {32, 0, 0, 0, 2};
constexpr rocm::Extent kFloats = {64, 64, 64};
constexpr rocm::Array kArray = {512, 512, 0x10, 2};
constexpr rocm::Array3d kArray3d = {64, 64, 64, 0x01, 4, 0};

template <typename Function>
Function* Reach(const std::string& route, const char* name, Function* linked) {
  void* found = reinterpret_cast<void*>(linked);
  if (route == "dlsym") found = dlsym(dlopen("libamdhip64.so.6", RTLD_LAZY), name);
  if (route == "proc-address" && name[1] == 'i') {
    Reach("dlsym", "hipGetProcAddress", rocm::hipGetProcAddress)(name, &found, 500, 0, nullptr);
  }
  return reinterpret_cast<Function*>(found);
}

#define CALL(name, ...) Reach(route, #name, rocm::name)(__VA_ARGS__)
#define ALLOCATE(name, ...) \
  calls.allocate[#name] = [=](void** out) { return CALL(name, __VA_ARGS__); }
#define FREE(name, ...) calls.free[#name] = [=](void* held) { return CALL(name, __VA_ARGS__); }
#define ASK(label, type, figure, name, ...)               \
  calls.ask[label] = [=] {                                \
    type out = {};                                        \
    return CALL(name, __VA_ARGS__) == 0 ? out figure : 0; \
  }

struct Memory {
  size_t free, total;
};
struct Units {
  int count;
};

}  // namespace

void AddRocm(const std::string& route, Calls& calls) {
  static size_t pitch = 0;
  static void* stream = nullptr;
  static void* pool = nullptr;
  calls.act["hipSetDevice"] = [] { return rocm::hipSetDevice(device); };
  calls.act["hipStreamCreate"] = [] { return rocm::hipStreamCreate(&stream); };
  calls.act["hip-legacy-stream"] = [] {
    stream = reinterpret_cast<void*>(1);
    return 0;
  };
  calls.act["hip-pool"] = [=] { return CALL(hipDeviceGetDefaultMemPool, &pool, device); };
  ALLOCATE(hipMalloc, out, kMib);
  ALLOCATE(hipMallocManaged, out, kMib, 1);
  ALLOCATE(hipExtMallocWithFlags, out, kMib, 0);
  ALLOCATE(hipMallocAsync, out, kMib, stream);
  ALLOCATE(hipMallocFromPoolAsync, out, kMib, pool, stream);
  ALLOCATE(hipMemCreate, out, kMib, nullptr, 0);
  ALLOCATE(hipMallocPitch, out, &pitch, 1000, 1024);
  ALLOCATE(hipMemAllocPitch, out, &pitch, 1024, 1024, 4);
  ALLOCATE(hipMalloc3D, reinterpret_cast<rocm::Pitched*>(out), rocm::Extent{256, 64, 64});
  ALLOCATE(hipMallocArray, out, &kFloat, 512, 512, 0);
  ALLOCATE(hipMalloc3DArray, out, &kFloat, kFloats, 0);
  ALLOCATE(hipMallocMipmappedArray, out, &kFloat, kFloats, 1, 0);
  ALLOCATE(hipArrayCreate, out, &kArray);
  ALLOCATE(hipArray3DCreate, out, &kArray3d);
  ALLOCATE(hipMipmappedArrayCreate, out, &kArray3d, 1);
  ALLOCATE(hsa_memory_allocate, rocm::kGpuPool + device, kMib, out);
  ALLOCATE(hsa_amd_memory_pool_allocate, rocm::kGpuPool + device, kMib, 0, out);
  ALLOCATE(hsa_amd_vmem_handle_create, rocm::kGpuPool + device, kMib, 0, 0, out);
  calls.allocate["hip-host"] = [=](void** out) {
    int pinned_on_host[8] = {1, 0, 2};
    return CALL(hipMemCreate, out, kMib, pinned_on_host, 0);
  };
  calls.allocate["host"] = [=](void** out) {
    return CALL(hsa_memory_allocate, rocm::kHostPool, kMib, out);
  };
  calls.allocate["invalid"] = [=](void** /*out*/) { return CALL(hipMalloc, nullptr, kMib); };
  calls.allocate["graph"] = [=](void** out) {
    rocm::AllocNode node = {.bytes = kMib};
    const int status = CALL(hipGraphAddMemAllocNode, out, nullptr, nullptr, 0, &node);
    return status != 0 ? status : CALL(hipGraphLaunch, nullptr, nullptr);
  };

  FREE(hipFree, held);
  FREE(hipFreeAsync, held, nullptr);
  FREE(hipFreeArray, held);
  FREE(hipArrayDestroy, held);
  FREE(hipFreeMipmappedArray, held);
  FREE(hipMipmappedArrayDestroy, held);
  FREE(hipMemRelease, held);
  FREE(hsa_memory_free, held);
  FREE(hsa_amd_memory_pool_free, held);
  FREE(hsa_amd_vmem_handle_release, held);
  calls.free["hipDeviceReset"] = [=](void* /*held*/) { return CALL(hipDeviceReset); };

  ASK("hip-free", Memory, .free, hipMemGetInfo, &out.free, &out.total);
  ASK("hip-total", Memory, .total, hipMemGetInfo, &out.free, &out.total);
  ASK("hip-device", Memory, .total, hipDeviceTotalMem, &out.total, device);
  ASK("hip-properties", rocm::OldProperties, .total, hipGetDeviceProperties, &out, device);
  ASK("hip-properties-5", rocm::OldProperties, .total, hipGetDevicePropertiesR0000, &out, device);
  ASK("hip-properties-6", rocm::Properties, .total, hipGetDevicePropertiesR0600, &out, device);
  ASK("hsa-total", Memory, .total, hsa_amd_memory_pool_get_info, rocm::kGpuPool + device, 2,
      &out.total);
  ASK("hsa-free", Memory, .free, hsa_agent_get_info, rocm::kGpuAgent + device, 0xa015, &out.free);
  ASK("hip-cus", Units, .count, hipDeviceGetAttribute, &out.count, rocm::kMultiprocessorCount,
      device);
  ASK("hip-physical-cus", Units, .count, hipDeviceGetAttribute, &out.count,
      rocm::kPhysicalMultiprocessorCount, device);
  calls.ask["hip-properties-by-version"] = [=] {
    void* found = nullptr;
    rocm::Properties out = {};
    CALL(hipGetProcAddress, "hipGetDeviceProperties", &found, 600, 0, nullptr);
    return reinterpret_cast<int (*)(rocm::Properties*, int)>(found)(&out, 0) == 0 ? out.total : 0;
  };
}

}  // namespace workload
