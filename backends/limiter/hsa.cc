// The calls of ROCr, the runtime beneath HIP. OpenMP and OpenCL use it directly, and HIP for what
// it allocates on its own. A region is the same object as a pool, and each is passed as its handle.

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "backends/limiter/account.h"
#include "backends/limiter/hooks.h"

namespace accelslice::limiter {
namespace {

constexpr int kOutOfResources = 0x1008;
constexpr int kNotInitialized = 0x100b;

constexpr int kPoolSize = 2;
constexpr int kPoolLocation = 17;
constexpr int kOnGpu = 1;
constexpr int kAgentType = 17;
constexpr int kAgentLocation = 0xa006;
constexpr int kAgentDomain = 0xa00f;
constexpr int kAgentCooperativeCus = 0xa014;
constexpr int kAgentMemoryAvailable = 0xa015;

using GetInfo = int (*)(uint64_t, int, void*);

// Goes on while it returns 0.
using Visit = int (*)(uint64_t handle, void* state);
constexpr int kBreak = 1;

constinit RuntimeCall<uint64_t, int, void*> get_pool_info{"hsa_amd_memory_pool_get_info"};
constinit RuntimeCall<uint64_t, int, void*> get_agent_info{"hsa_agent_get_info"};
constinit RuntimeCall<Visit, void*> visit_agents{"hsa_iterate_agents"};
constinit RuntimeCall<uint64_t, Visit, void*> visit_pools{"hsa_amd_agent_iterate_memory_pools"};

// Host memory comes from pools too. A runtime too old to say counts as the host's.
bool IsOnGpu(uint64_t pool) {
  int location = 0;
  return get_pool_info(pool, kPoolLocation, &location) && location == kOnGpu;
}

// A partition's index is in the location's function bits or, with some drivers, in its top four.
Device DeviceOfAgent(uint64_t agent) {
  return Locate([&] {
    uint32_t location = 0;
    uint32_t domain = 0;
    return get_agent_info(agent, kAgentLocation, &location) &&
                   get_agent_info(agent, kAgentDomain, &domain)
               ? DeviceAt(PciAddress(domain, 0, 0, 0) | (location & 0xffff) | location >> 28)
               : kUnknownDevice;
  });
}

Device DeviceOfPool(uint64_t pool) {
  struct Search {
    static int Agent(uint64_t agent, void* self) {
      static_cast<Search*>(self)->agent = agent;
      visit_pools(agent, Pool, self);
      return static_cast<Search*>(self)->found ? kBreak : 0;
    }
    static int Pool(uint64_t pool, void* self) {
      static_cast<Search*>(self)->found |= pool == static_cast<Search*>(self)->pool;
      return 0;
    }

    uint64_t pool, agent;
    bool found;
  };
  return Locate([&] {
    Search search = {.pool = pool};
    visit_agents(Search::Agent, &search);
    return search.found ? DeviceOfAgent(search.agent) : kUnknownDevice;
  });
}

// The number by which a mask names the agent: its place among the GPUs that the program sees.
uint64_t GpuIndex(uint64_t agent) {
  struct Count {
    uint64_t agent, before;
  } count = {agent};
  visit_agents(
      [](uint64_t each, void* state) {
        auto& own = *static_cast<Count*>(state);
        int type = 0;
        if (each == own.agent) return kBreak;
        if (get_agent_info(each, kAgentType, &type) && type == kOnGpu) ++own.before;
        return 0;
      },
      &count);
  return count.before;
}

template <typename... Middle>
int Allocate(int (*real)(uint64_t, size_t, Middle..., void**), uint64_t pool, size_t bytes,
             Middle... middle, void** result) {
  const auto allocate = [&] { return real(pool, bytes, middle..., result); };
  if (Outermost::Passed() || !IsOnGpu(pool)) return allocate();
  return Allocating([&] { return DeviceOfPool(pool); }, bytes, result, kOutOfResources, allocate);
}

int Free(int (*real)(void*), void* allocation) {
  return Freeing(allocation, [&] { return real(allocation); });
}

int PoolGetInfo(GetInfo real, uint64_t pool, int attribute, void* value) {
  const int status = real(pool, attribute, value);
  auto* bytes = static_cast<size_t*>(value);
  if (status == 0 && attribute == kPoolSize && IsOnGpu(pool))
    *bytes = CapTotal(DeviceOfPool(pool), *bytes);
  return status;
}

// Consumes a CU's number; negative if there is none.
int TakeCu(const char*& text) {
  const size_t digits = strspn(text, "0123456789");
  return digits == 0 || digits > 4 ? -1 : static_cast<int>(TakeNumber(text, 10));
}

// The colon that starts the GPU's CUs; null if the mask does not name that GPU.
const char* FindCus(const char* mask, uint64_t gpu) {
  for (; mask != nullptr; mask = strchr(mask, ';')) {
    if (*mask == ';') ++mask;
    if (std::cmp_equal(TakeCu(mask), gpu) && *mask == ':') return mask;
  }
  return nullptr;
}

bool IsSet(const char* variable, const char* value) {
  const char* found = getenv(variable);
  return found != nullptr && strcmp(found, value) == 0;
}

// How many of `cus` the process's mask leaves it. Only the form that slices get counts, such as
// "0:0-25,52-77", with one such part for each of several. Any other mask is the workload's own
// affair.
uint32_t CapCus(uint64_t agent, uint32_t cus) {
  const char* mask = getenv("HSA_CU_MASK");
  if (mask == nullptr) return cus;
  if (!CountsByDevice() && strchr(mask, ';') != nullptr) return cus;
  if (IsSet("HSA_CU_MASK_SKIP_INIT", "1") || IsSet("ACCELSLICE_CU_COUNT", "device")) return cus;
  uint32_t count = 0;
  int last = -1;
  const char* next = FindCus(mask, CountsByDevice() ? GpuIndex(agent) : 0);
  if (next == nullptr) return cus;
  do {
    const int first = TakeCu(++next);
    if (first <= last) return cus;
    last = *next == '-' ? TakeCu(++next) : first;
    if (last < first || static_cast<uint32_t>(last) >= cus) return cus;
    count += last - first + 1;
  } while (*next == ',');
  return *next == '\0' || *next == ';' ? count : cus;
}

int AgentGetInfo(GetInfo real, uint64_t agent, int attribute, void* value) {
  const int status = real(agent, attribute, value);
  if (status != 0) return status;
  if (attribute == kAgentMemoryAvailable) {
    auto* bytes = static_cast<uint64_t*>(value);
    *bytes = CapFree(DeviceOfAgent(agent), *bytes);
  } else if (attribute == kAgentCooperativeCus) {
    // HIP takes this for the device's count of CUs. It would otherwise admit a cooperative grid
    // that the mask cannot hold, and whose barrier then waits for ever.
    auto* cus = static_cast<uint32_t*>(value);
    *cus = CapCus(agent, *cus);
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
