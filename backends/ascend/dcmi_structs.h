// The structures that libdcmi.so reads and fills, alike on x86-64 and arm64. Fields that the
// backend does not use are padding.
#pragma once

#include <cstddef>
#include <cstdint>

namespace accelslice::ascend {

// The older call fills only the first 100 bytes.
struct ChipInfo {
  char type[32];
  char name[32];
  char version[32];
  uint32_t ai_cores;
  char unused[32];
};
static_assert(sizeof(ChipInfo) == 132 && offsetof(ChipInfo, ai_cores) == 96);

struct BoardInfo {
  uint32_t board_id;
  uint32_t unused[3];
};
static_assert(sizeof(BoardInfo) == 16);

struct DieId {
  uint32_t words[5];
};
static_assert(sizeof(DieId) == 20);

struct PcieInfo {
  uint32_t ids[4];
  uint32_t domain, bus, device, function;
  char unused[32];
};
static_assert(sizeof(PcieInfo) == 64 && offsetof(PcieInfo, domain) == 16);

struct HbmInfo {
  uint64_t size_mib;
  uint32_t frequency;
  uint64_t used_mib;
  uint32_t unused[2];
};
static_assert(sizeof(HbmInfo) == 32 && offsetof(HbmInfo, used_mib) == 16);

struct DdrInfo {
  uint64_t size_mib;
  uint64_t available_mib;
  char unused[96];
};
static_assert(sizeof(DdrInfo) == 112);

struct ProcessMemory {
  int32_t pid;  // The host's.
  uint64_t bytes;
};
static_assert(sizeof(ProcessMemory) == 16);

// All zeros lets every event through.
struct EventFilter {
  uint64_t flags;
  char unused[40];
};
static_assert(sizeof(EventFilter) == 48);

struct Event {
  int32_t type;
  alignas(8) uint32_t code;
  uint16_t logic_id;
  uint8_t source[4];
  uint8_t severity;
  uint8_t assertion;
  char unused[340];
};
static_assert(sizeof(Event) == 360 && offsetof(Event, code) == 8 &&
              offsetof(Event, logic_id) == 12 && offsetof(Event, severity) == 18);

struct VnpuOrder {
  uint32_t id;
  uint32_t vgroup;
  char template_name[32];
  char unused[64];
};
static_assert(sizeof(VnpuOrder) == 104 && offsetof(VnpuOrder, template_name) == 8);

struct CreatedVnpu {
  uint32_t id;
  char unused[48];
};
static_assert(sizeof(CreatedVnpu) == 52);

struct Computing {
  float ai_cores;
  char unused1[20];
  uint64_t memory_mib;
  char unused2[22];
  uint16_t ai_cpus;
  char unused3[4];
  // Only the query for a vNPU's activity fills these three.
  uint32_t utilization_percent;
  uint64_t total_kib;
  uint64_t free_kib;
  char unused4[16];
};
static_assert(sizeof(Computing) == 96 && offsetof(Computing, memory_mib) == 24 &&
              offsetof(Computing, ai_cpus) == 54 && offsetof(Computing, utilization_percent) == 60);

struct VnpuInfo {
  uint32_t id;  // Filled in by the caller.
  alignas(8) char template_name[16];
  uint32_t unused1[3];
  uint32_t vgroup;
  char unused2[72];
  Computing computing;
  char unused3[56];
};
static_assert(sizeof(VnpuInfo) == 264 && offsetof(VnpuInfo, template_name) == 8 &&
              offsetof(VnpuInfo, vgroup) == 36 && offsetof(VnpuInfo, computing) == 112);

struct ChipResources {
  uint32_t vnpu_count;
  uint32_t vnpu_ids[32];
  char unused1[76];
  Computing computing;
  char unused2[56];
};
static_assert(sizeof(ChipResources) == 360 && offsetof(ChipResources, computing) == 208);

}  // namespace accelslice::ascend
