// A stand-in for libhsa-runtime64.so.1, with one pool for the host and one for each card.

#include "tests/sim/runtimes/addresses.h"
#include "tests/sim/runtimes/cards.h"
#include "tests/sim/runtimes/rocm.h"

namespace rocm {
namespace {

constexpr int kInvalidArgument = 0x1001;
constexpr uint64_t kCpuAgent = 1000;

int Allocate(size_t bytes, void** result) {
  return bytes > kCardBytes ? 0x1008 : NewAddress(uintptr_t{1} << 44, result);
}

int Free(const void* address) { return address == nullptr ? kInvalidArgument : 0; }

}  // namespace

int hsa_memory_allocate(uint64_t, size_t bytes, void** result) { return Allocate(bytes, result); }
int hsa_amd_memory_pool_allocate(uint64_t, size_t bytes, uint32_t, void** result) {
  return Allocate(bytes, result);
}
int hsa_amd_vmem_handle_create(uint64_t, size_t bytes, int, uint64_t, void** result) {
  return Allocate(bytes, result);
}

int hsa_memory_free(void* address) { return Free(address); }
int hsa_amd_memory_pool_free(void* address) { return Free(address); }
int hsa_amd_vmem_handle_release(void* handle) { return Free(handle); }

int hsa_amd_memory_pool_get_info(uint64_t pool, int attribute, void* value) {
  if (attribute == 2) {
    *static_cast<size_t*>(value) = kCardBytes;
  } else if (attribute == 17) {
    *static_cast<int*>(value) = pool >= kGpuPool ? 1 : 0;
  } else {
    return kInvalidArgument;
  }
  return 0;
}

int hsa_iterate_agents(int (*visit)(uint64_t, void*), void* state) {
  int status = visit(kCpuAgent, state);
  for (size_t card = 0; status == 0 && IsCard(card); ++card)
    status = visit(kGpuAgent + card, state);
  return status;
}

int hsa_amd_agent_iterate_memory_pools(uint64_t agent, int (*visit)(uint64_t, void*), void* state) {
  return visit(agent == kCpuAgent ? kHostPool : kGpuPool + agent - kGpuAgent, state);
}

int hsa_agent_get_info(uint64_t agent, int attribute, void* value) {
  const Card* card = AddressOf(agent - kGpuAgent);
  if (attribute == 17) {
    *static_cast<int*>(value) = agent == kCpuAgent ? 0 : 1;
  } else if (attribute == 0xa006 && card != nullptr) {
    *static_cast<uint32_t*>(value) = card->bus << 8 | card->device << 3 | card->function;
  } else if (attribute == 0xa00f && card != nullptr) {
    *static_cast<uint32_t*>(value) = card->domain;
  } else if (attribute == 0xa002 || attribute == 0xa014) {
    *static_cast<uint32_t*>(value) = 104;  // Whatever HSA_CU_MASK says.
  } else if (attribute == 0xa015) {
    *static_cast<uint64_t*>(value) = kCardBytes;
  } else {
    return kInvalidArgument;
  }
  return 0;
}

}  // namespace rocm
