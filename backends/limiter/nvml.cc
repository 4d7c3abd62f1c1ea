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

template <typename Report>
int GetMemoryInfo(int (*real)(void*, Report*), void* device, Report* report) {
  const int status = real(device, report);
  if (status != 0 || CapTotal(report->total) == report->total) return status;
  report->total = CapTotal(report->total);
  report->free = CapFree(report->free);
  report->used = report->total - report->free;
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
