// A stand-in for libze_intel_gpu.so.1, whose devices have two memory modules. It runs under the
// real loader. The build adds an empty getter for each of the other function tables.

#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>

#include "tests/sim/runtimes/addresses.h"
#include "tests/sim/runtimes/cards.h"
#include "tests/sim/runtimes/level_zero_extensions.h"

namespace {

constexpr uint64_t kModuleBytes = uint64_t{32} << 30;

template <typename... Arguments>
ze_result_t Succeed(Arguments... /*arguments*/) {
  return ZE_RESULT_SUCCESS;
}

template <typename Handle>
ze_result_t Make(Handle* result) {
  return static_cast<ze_result_t>(NewAddress(uintptr_t{2} << 44, reinterpret_cast<void**>(result)));
}

template <typename Handle>
ze_result_t ListOne(uint32_t* count, Handle* handles) {
  // Newer loaders read a handle's first word.
  static void* object[8];
  *count = 1;
  if (handles != nullptr) *handles = reinterpret_cast<Handle>(object);
  return ZE_RESULT_SUCCESS;
}

// A card's device and, after that, its memory module.
void* objects[8][2][8];

size_t CardOf(const void* device) {
  for (size_t card = 0; IsCard(card); ++card) {
    if (device == objects[card][0]) return card;
  }
  std::abort();  // It is a loader's handle.
}

ze_result_t ListDevices(ze_driver_handle_t /*driver*/, uint32_t* count,
                        ze_device_handle_t* devices) {
  *count = Cards().size();
  for (uint32_t card = 0; devices != nullptr && card < *count; ++card) {
    devices[card] = reinterpret_cast<ze_device_handle_t>(objects[card][0]);
  }
  return ZE_RESULT_SUCCESS;
}

template <int kType, typename Properties>
ze_result_t GetPciProperties(ze_device_handle_t device, Properties* properties) {
  const Card* card = AddressOf(CardOf(device));
  if (card == nullptr || properties->stype != kType) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  *properties = {.address = {card->domain, card->bus, card->device, card->function}};
  return ZE_RESULT_SUCCESS;
}

template <typename Extension>
Extension* FindExtension(void* next, uint32_t type) {
  auto* link = static_cast<ze_base_properties_t*>(next);
  while (link != nullptr && static_cast<uint32_t>(link->stype) != type) {
    link = static_cast<ze_base_properties_t*>(link->pNext);
  }
  return reinterpret_cast<Extension*>(link);
}

ze_result_t GetDeviceProperties(ze_device_handle_t /*device*/, ze_device_properties_t* properties) {
  properties->maxMemAllocSize = 2 * kModuleBytes;
  if (auto* usable = FindExtension<UsableMemory>(properties->pNext, kUsableMemoryType)) {
    usable->bytes = 2 * kModuleBytes;
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetMemoryProperties(ze_device_handle_t /*device*/, uint32_t* count,
                                ze_device_memory_properties_t* modules) {
  *count = 2;
  for (uint32_t i = 0; modules != nullptr && i < *count; ++i) {
    modules[i].totalSize = kModuleBytes;
    if (auto* extension = FindExtension<ze_device_memory_ext_properties_t>(
            modules[i].pNext, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES)) {
      extension->physicalSize = kModuleBytes;
    }
  }
  return ZE_RESULT_SUCCESS;
}

}  // namespace

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t, ze_global_dditable_t* table) {
  table->pfnInit = Succeed;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t, ze_driver_dditable_t* table) {
  table->pfnGet = ListOne;
  table->pfnGetProperties = Succeed;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t, ze_device_dditable_t* table) {
  table->pfnGet = ListDevices;
  table->pfnPciGetPropertiesExt = GetPciProperties<ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES>;
  table->pfnGetProperties = GetDeviceProperties;
  table->pfnGetMemoryProperties = GetMemoryProperties;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t, ze_context_dditable_t* table) {
  table->pfnCreate = [](auto, auto, auto* context) { return Make(context); };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t, ze_mem_dditable_t* table) {
  table->pfnAllocDevice = [](auto, auto, auto, auto, auto, auto* result) { return Make(result); };
  table->pfnAllocShared = [](auto, auto, auto, auto, auto, auto, auto* result) {
    return Make(result);
  };
  table->pfnFree = Succeed;
  table->pfnFreeExt = Succeed;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetPhysicalMemProcAddrTable(ze_api_version_t, ze_physical_mem_dditable_t* table) {
  table->pfnCreate = [](auto, auto, auto, auto* result) { return Make(result); };
  table->pfnDestroy = Succeed;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetImageProcAddrTable(ze_api_version_t, ze_image_dditable_t* table) {
  table->pfnCreate = [](auto, auto, auto, auto* result) { return Make(result); };
  table->pfnDestroy = Succeed;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zesGetDeviceProcAddrTable(ze_api_version_t, zes_device_dditable_t* table) {
  table->pfnEnumMemoryModules = [](auto device, uint32_t* count, auto* modules) {
    *count = 1;
    if (modules != nullptr)
      *modules = reinterpret_cast<zes_mem_handle_t>(objects[CardOf(device)][1]);
    return ZE_RESULT_SUCCESS;
  };
  table->pfnPciGetProperties = GetPciProperties<ZES_STRUCTURE_TYPE_PCI_PROPERTIES>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zesGetMemoryProcAddrTable(ze_api_version_t, zes_memory_dditable_t* table) {
  table->pfnGetProperties = [](auto, auto* properties) {
    properties->physicalSize = 2 * kModuleBytes;
    return ZE_RESULT_SUCCESS;
  };
  table->pfnGetState = [](auto, auto* state) {
    state->free = state->size = 2 * kModuleBytes;
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}
