// A stand-in for the memory reports of libnvidia-ml.so.1, on a card of which others use half. As in
// the real one, a call from one exported function to another can be intercepted.

#include <nvml.h>

#include "tests/sim/runtimes/cards.h"

// A handle is its card's index.
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  const Card* card = AddressOf(reinterpret_cast<size_t>(device));
  if (card == nullptr) return NVML_ERROR_NOT_SUPPORTED;
  *pci = {.domain = card->domain, .bus = card->bus, .device = card->device};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t, nvmlMemory_v2_t* memory) {
  constexpr unsigned long long kGib = 1 << 30;
  if (memory == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  *memory = {nvmlMemory_v2, 64 * kGib, kGib, 31 * kGib, 32 * kGib};
  // In a cgroup that the driver caps, and in which nothing has been allocated.
  if (const char* bytes = getenv("STAND_IN_CGROUP_CAP"))
    *memory = {nvmlMemory_v2, std::stoull(bytes), 0, std::stoull(bytes), 0};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  nvmlMemory_v2_t all = {nvmlMemory_v2};
  const nvmlReturn_t status = nvmlDeviceGetMemoryInfo_v2(device, &all);
  *memory = {all.total, all.free, all.used + all.reserved};
  return status;
}
