#include <dlfcn.h>
#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>

#include <array>
#include <cstdlib>

#include "tests/sim/runtimes/level_zero_extensions.h"
#include "tests/sim/runtimes/workload.h"

namespace workload {
namespace {

struct Session {
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
  zes_mem_handle_t memory = nullptr;
};

// Opened at first use, so that a run of HIP calls needs no driver.
const Session& Opened() {
  static const std::array<Session, 8> sessions = [] {
    std::array<Session, 8> opened;
    std::array<ze_device_handle_t, 8> devices = {};
    uint32_t count = devices.size();
    uint32_t one = 1;
    ze_driver_handle_t driver = nullptr;
    const ze_context_desc_t description = {ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    if (zeInit(0) != 0 || zeDriverGet(&one, &driver) != 0 ||
        zeDeviceGet(driver, &count, devices.data()) != 0) {
      std::abort();
    }
    for (uint32_t i = 0; i < count; ++i) {
      opened[i].device = devices[i];
      if (zeContextCreate(driver, &description, &opened[i].context) != 0 ||
          zesDeviceEnumMemoryModules(devices[i], &one, &opened[i].memory) != 0) {
        std::abort();
      }
    }
    return opened;
  }();
  return sessions.at(device);
}

// "driver-table" is what a loader does that has been linked into an adapter.
template <typename Function, typename Table>
Function* Reach(const std::string& route, const char* name, Function* linked, const char* getter,
                Function* Table::* entry) {
  Opened();
  void* library =
      dlopen(route == "driver-table" ? "libze_intel_gpu.so.1" : "libze_loader.so.1", RTLD_LAZY);
  if (route == "dlsym") return reinterpret_cast<Function*>(dlsym(library, name));
  if (!route.ends_with("table")) return linked;
  Table table = {};
  reinterpret_cast<int (*)(ze_api_version_t, Table*)>(dlsym(library, getter))(
      ZE_API_VERSION_CURRENT, &table);
  return table.*entry;
}

#define CALL(api, group, table, verb, ...)                                             \
  Reach(route, #api #group #verb, api##group##verb, #api "Get" #group "ProcAddrTable", \
        &api##_##table##_dditable_t::pfn##verb)(__VA_ARGS__)

}  // namespace

void AddLevelZero(const std::string& route, Calls& calls) {
  static constexpr ze_device_mem_alloc_desc_t kOnDevice = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  static constexpr ze_host_mem_alloc_desc_t kOnHost = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  calls.allocate["zeMemAllocDevice"] = [=](void** out) {
    return CALL(ze, Mem, mem, AllocDevice, Opened().context, &kOnDevice, kMib, 64, Opened().device,
                out);
  };
  calls.allocate["zeMemAllocShared"] = [=](void** out) {
    return CALL(ze, Mem, mem, AllocShared, Opened().context, &kOnDevice, &kOnHost, kMib, 64,
                Opened().device, out);
  };
  const auto physical = [=](ze_physical_mem_flags_t flags, void** out) {
    ze_physical_mem_desc_t description = {.flags = flags, .size = kMib};
    return CALL(ze, PhysicalMem, physical_mem, Create, Opened().context, Opened().device,
                &description, reinterpret_cast<ze_physical_mem_handle_t*>(out));
  };
  calls.allocate["zePhysicalMemCreate"] = std::bind_front(physical, 0);
  // Debian 12's header has no name for this flag yet.
  calls.allocate["ze-host"] = std::bind_front(physical, ZE_BIT(1));
  calls.allocate["zeImageCreate"] = [=](void** out) {
    const ze_image_desc_t description = {.format = {ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32},
                                         .width = 256,
                                         .height = 128,
                                         .arraylevels = 2};
    return CALL(ze, Image, image, Create, Opened().context, Opened().device, &description,
                reinterpret_cast<ze_image_handle_t*>(out));
  };

  calls.free["zeMemFree"] = [=](void* held) {
    return CALL(ze, Mem, mem, Free, Opened().context, held);
  };
  calls.free["zeMemFreeExt"] = [=](void* held) {
    const ze_memory_free_ext_desc_t policy = {};
    return CALL(ze, Mem, mem, FreeExt, Opened().context, &policy, held);
  };
  calls.free["zePhysicalMemDestroy"] = [=](void* held) {
    return CALL(ze, PhysicalMem, physical_mem, Destroy, Opened().context,
                static_cast<ze_physical_mem_handle_t>(held));
  };
  calls.free["zeImageDestroy"] = [=](void* held) {
    return CALL(ze, Image, image, Destroy, static_cast<ze_image_handle_t>(held));
  };

  calls.ask["ze-total"] = [=] {
    uint32_t count = 2;
    ze_device_memory_properties_t modules[2] = {};
    CALL(ze, Device, device, GetMemoryProperties, Opened().device, &count, modules);
    return modules[0].totalSize + modules[1].totalSize;
  };
  // SYCL's global_mem_size.
  calls.ask["ze-physical"] = [=] {
    uint32_t count = 2;
    ze_device_memory_ext_properties_t extensions[2] = {};
    ze_device_memory_properties_t modules[2] = {};
    for (uint32_t i = 0; i < count; ++i) {
      extensions[i].stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES;
      modules[i].pNext = &extensions[i];
    }
    CALL(ze, Device, device, GetMemoryProperties, Opened().device, &count, modules);
    return extensions[0].physicalSize + extensions[1].physicalSize;
  };
  calls.ask["ze-largest"] = [=] {
    ze_device_properties_t properties = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    CALL(ze, Device, device, GetProperties, Opened().device, &properties);
    return properties.maxMemAllocSize;
  };
  // Behind another extension, which must stay as it is.
  calls.ask["ze-usable"] = [=] {
    constexpr uint32_t kUntouched = UINT32_MAX;
    UsableMemory usable;
    ze_eu_count_ext_t other = {ZE_STRUCTURE_TYPE_EU_COUNT_EXT, &usable, kUntouched};
    ze_device_properties_t properties = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, &other};
    CALL(ze, Device, device, GetProperties, Opened().device, &properties);
    if (other.numTotalEUs != kUntouched) std::abort();
    return usable.bytes;
  };
  calls.ask["ze-module"] = [=] {
    zes_mem_properties_t properties = {};
    CALL(zes, Memory, memory, GetProperties, Opened().memory, &properties);
    return properties.physicalSize;
  };
  calls.ask["ze-free"] = [=] {
    zes_mem_state_t state = {};
    CALL(zes, Memory, memory, GetState, Opened().memory, &state);
    return state.free;
  };
}

}  // namespace workload
