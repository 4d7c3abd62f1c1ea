// The structures of libdcmi.so as the stand-in sees them, declared apart from the backend's.
#pragma once

#include <cstddef>
#include <cstdint>

namespace accelslice::sim::ascend {

struct ChipInfo {
  char type[32], name[32], version[32];
  uint32_t cores;
};
static_assert(sizeof(ChipInfo) == 100 && offsetof(ChipInfo, name) == 32);

struct ChipInfoV2 {
  ChipInfo first;
  char npu_name[32];
};
static_assert(sizeof(ChipInfoV2) == 132);

struct Board {
  uint32_t board, pcb, bom, slot;
};
static_assert(sizeof(Board) == 16);

struct Pcie {
  uint32_t vendor, subvendor, device_id, subdevice;
  int32_t domain;
  uint32_t bus, device, function;
  uint8_t reserved[32];
};
static_assert(sizeof(Pcie) == 64 && offsetof(Pcie, bus) == 20);

struct Hbm {
  uint64_t size;
  uint32_t frequency;
  uint64_t used;
  int32_t temperature;
  uint32_t bandwidth;
};
static_assert(sizeof(Hbm) == 32 && offsetof(Hbm, used) == 16);

struct Ddr {
  uint64_t size, available;
  uint32_t frequency;
  uint64_t huge_page_size, huge_pages, huge_pages_free;
  uint32_t utilization;
  uint8_t reserved[60];
};
static_assert(sizeof(Ddr) == 112 && offsetof(Ddr, utilization) == 48);

struct Process {
  int32_t pid;
  uint64_t bytes;
};
static_assert(sizeof(Process) == 16);

struct Filter {
  uint64_t flags;
  uint32_t event;
  uint8_t severity, node_type, reserved[32];
};
static_assert(sizeof(Filter) == 48);

struct Fault {
  uint32_t code;
  uint16_t logic_id;
  uint8_t node_type, node, sub_node_type, sub_node, severity, assertion;
  int32_t serial, notify_serial;
  uint64_t raised_at;
  char name[256], details[32], reserved[32];
};
static_assert(sizeof(Fault) == 352 && offsetof(Fault, severity) == 10);

struct Event {
  int32_t type;
  Fault fault;
};
static_assert(sizeof(Event) == 360 && offsetof(Event, fault) == 8);

struct CreateIn {
  uint32_t id, vgroup;
  char template_name[32], reserved[64];
};
static_assert(sizeof(CreateIn) == 104);

struct CreateOut {
  uint32_t id, bus, device, function, vgroup;
  uint8_t reserved[32];
};
static_assert(sizeof(CreateOut) == 52 && offsetof(CreateOut, vgroup) == 16);

struct Resources {
  uint64_t base[8];
  float cores, vector_cores;
  uint16_t engines[8];
  uint64_t memory;
  uint32_t id_pools[4];
  uint16_t host_cpus[3], cpus, control_slots;
  uint32_t utilization;
  uint64_t memory_total, memory_free;
  uint8_t reserved[16];
  uint8_t media[56];
};
static_assert(sizeof(Resources) == 64 + 96 + 56 && offsetof(Resources, memory) == 64 + 24 &&
              offsetof(Resources, cpus) == 64 + 54);

struct VnpuQuery {
  uint32_t id, padding;
  char name[16];
  uint32_t status, in_container, function, vgroup;
  uint64_t container;
  Resources resources;
};
static_assert(sizeof(VnpuQuery) == 264 && offsetof(VnpuQuery, vgroup) == 8 + 28 &&
              offsetof(VnpuQuery, resources) == 8 + 40);

struct Totals {
  uint32_t count, ids[32], vgroups, vgroup_bitmap;
  Resources resources;
};
static_assert(sizeof(Totals) == 360 && offsetof(Totals, resources) == 144);

}  // namespace accelslice::sim::ascend
