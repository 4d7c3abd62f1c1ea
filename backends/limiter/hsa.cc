// The calls of ROCr, the runtime beneath HIP. OpenMP and OpenCL use it directly, and HIP for what
// it allocates on its own. A region is the same object as a pool, and each is passed as its handle.

#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "backends/limiter/account.h"
#include "backends/limiter/hooks.h"

namespace accelslice::limiter {
namespace {

constexpr int kOutOfResources = 0x1008;
constexpr int kNotInitialized = 0x100b;

constexpr int kPoolSize = 2;
constexpr int kPoolLocation = 17;
constexpr int kOnGpu = 1;
constexpr int kAgentCooperativeCus = 0xa014;
constexpr int kAgentMemoryAvailable = 0xa015;

using GetInfo = int (*)(uint64_t, int, void*);

// Host memory comes from pools too. A runtime too old to say counts as the host's.
bool IsOnGpu(uint64_t pool) {
  static constinit std::atomic<void*> get_info;
  if (get_info.load() == nullptr) get_info = FindReal("hsa_amd_memory_pool_get_info");
  int location = 0;
  return get_info.load() != nullptr &&
         reinterpret_cast<GetInfo>(get_info.load())(pool, kPoolLocation, &location) == 0 &&
         location == kOnGpu;
}

template <typename... Middle>
int Allocate(int (*real)(uint64_t, size_t, Middle..., void**), uint64_t pool, size_t bytes,
             Middle... middle, void** result) {
  const auto allocate = [&] { return real(pool, bytes, middle..., result); };
  if (Outermost::Passed() || !IsOnGpu(pool)) return allocate();
  return Allocating(bytes, result, kOutOfResources, allocate);
}

int Free(int (*real)(void*), void* allocation) {
  return Freeing(allocation, [&] { return real(allocation); });
}

int PoolGetInfo(GetInfo real, uint64_t pool, int attribute, void* value) {
  const int status = real(pool, attribute, value);
  auto* bytes = static_cast<size_t*>(value);
  if (status == 0 && attribute == kPoolSize && IsOnGpu(pool)) *bytes = CapTotal(*bytes);
  return status;
}

// Consumes a CU's number; negative if there is none. Under a new glibc, strtol would need that
// glibc.
int TakeCu(const char*& text) {
  const size_t digits = strspn(text, "0123456789");
  if (digits == 0 || digits > 4) return -1;
  int cu = 0;
  for (const char* end = text + digits; text != end; ++text) cu = 10 * cu + (*text - '0');
  return cu;
}

bool IsSet(const char* variable, const char* value) {
  const char* found = getenv(variable);
  return found != nullptr && strcmp(found, value) == 0;
}

// How many of `cus` the process's mask leaves it. Only the form that a slice gets counts, such as
// "0:0-25,52-77". Any other mask is the workload's own affair.
uint32_t CapCus(uint32_t cus) {
  const char* mask = getenv("HSA_CU_MASK");
  if (mask == nullptr || strncmp(mask, "0:", 2) != 0) return cus;
  if (IsSet("HSA_CU_MASK_SKIP_INIT", "1") || IsSet("ACCELSLICE_CU_COUNT", "device")) return cus;
  uint32_t count = 0;
  int last = -1;
  const char* next = mask + 1;
  do {
    const int first = TakeCu(++next);
    if (first <= last) return cus;
    last = *next == '-' ? TakeCu(++next) : first;
    if (last < first || static_cast<uint32_t>(last) >= cus) return cus;
    count += last - first + 1;
  } while (*next == ',');
  return *next == '\0' ? count : cus;
}

int AgentGetInfo(GetInfo real, uint64_t agent, int attribute, void* value) {
  const int status = real(agent, attribute, value);
  if (status != 0) return status;
  if (attribute == kAgentMemoryAvailable) {
    auto* bytes = static_cast<uint64_t*>(value);
    *bytes = CapFree(*bytes);
  } else if (attribute == kAgentCooperativeCus) {
    // HIP takes this for the device's count of CUs. It would otherwise admit a cooperative grid
    // that the mask cannot hold, and whose barrier then waits for ever.
    auto* cus = static_cast<uint32_t*>(value);
    *cus = CapCus(*cus);
  }
  return status;
}

#define HSA_CALLS(X)                                     \
  X(hsa_memory_allocate, Allocate<>)                     \
  X(hsa_amd_memory_pool_allocate, Allocate<uint32_t>)    \
  X(hsa_amd_vmem_handle_create, Allocate<int, uint64_t>) \
  X(hsa_memory_free, Free)                               \
  X(hsa_amd_memory_pool_free, Free)                      \
  X(hsa_amd_vmem_handle_release, Free)                   \
  X(hsa_amd_memory_pool_get_info, PoolGetInfo)           \
  X(hsa_agent_get_info, AgentGetInfo)

HSA_CALLS(LIMITER_DEFINE)
constexpr Hook kHooks[] = {HSA_CALLS(LIMITER_ROW)};

}  // namespace

std::span<const Hook> HsaHooks() { return kHooks; }

}  // namespace accelslice::limiter
