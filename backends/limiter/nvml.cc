// NVML's memory reports, which nvidia-smi prints and some frameworks size themselves by.

#include "backends/limiter/account.h"
#include "backends/limiter/hooks.h"

namespace accelslice::limiter {
namespace {

constexpr int kNotInitialized = 1;

struct Memory {
  uint64_t total, free, used;
};
struct MemoryV2 {
  uint32_t version;
  uint64_t total, reserved, free, used;
};

struct PciInfo {
  char short_address[16];
  uint32_t domain, bus, device, device_id, subsystem_id;
  char address[32];
};

constinit RuntimeCall<void*, PciInfo*> get_pci_info{"nvmlDeviceGetPciInfo_v3"};

Device DeviceOf(void* handle) {
  return Locate([&] {
    PciInfo pci = {};
    return get_pci_info(handle, &pci) ? DeviceAt(PciAddress(pci.domain, pci.bus, pci.device, 0))
                                      : kUnknownDevice;
  });
}

template <typename Report>
int GetMemoryInfo(int (*real)(void*, Report*), void* handle, Report* report) {
  const int status = real(handle, report);
  if (status != 0) return status;
  const Device device = DeviceOf(handle);
  // A driver that caps the cgroup has the total right, but knows only this container's use.
  const uint64_t total = CapTotal(device, report->total);
  const uint64_t free = CapFree(device, report->free);
  if (total == report->total && free == report->free) return status;
  report->total = total;
  report->free = free;
  report->used = total - free;
  if constexpr (requires { report->reserved; }) report->reserved = 0;
  return status;
}

#define NVML_CALLS(X)                               \
  X(nvmlDeviceGetMemoryInfo, GetMemoryInfo<Memory>) \
  X(nvmlDeviceGetMemoryInfo_v2, GetMemoryInfo<MemoryV2>)

NVML_CALLS(LIMITER_DEFINE)
constexpr Hook kHooks[] = {NVML_CALLS(LIMITER_ROW)};

}  // namespace

std::span<const Hook> NvmlHooks() { return kHooks; }

}  // namespace accelslice::limiter
