// The part of NVML's binary interface that the backend uses. A test compares it with NVIDIA's
// header.
#pragma once

#include <cstdint>

namespace accelslice::nvidia {

// Of a card, an instance or a set of events. Valid until the session ends.
using Handle = void*;

inline constexpr uint32_t kTextLength = 96;
inline constexpr uint32_t kMostLinks = 36;
inline constexpr uint32_t kLinkToSwitch = 2;
inline constexpr uint32_t kDieSensor = 0;
inline constexpr uint64_t kXidEvents = 8;
inline constexpr uint32_t kRecoveryActionField = 230;
inline constexpr uint32_t kSharedEngines = 0;

template <typename Struct>
constexpr uint32_t Version2() {
  return sizeof(Struct) | 2 << 24;
}

struct PciInfo {
  char short_bus_id[16];
  uint32_t unread[5];
  char bus_id[32];
};

struct MemoryInfo {
  uint32_t version = Version2<MemoryInfo>();
  uint64_t total, reserved, free, used;
};

struct Utilization {
  uint32_t cores, memory;
};

struct ProcessInfo {
  uint32_t pid;
  uint64_t used;  // All ones if it is not known.
  uint32_t unread[2];
};

struct ProcessSample {
  uint32_t pid;
  uint64_t microseconds;
  uint32_t cores;
  uint32_t unread[3];
};

struct FieldValue {
  uint32_t field;
  uint32_t unread[6];
  int32_t code;
  alignas(8) uint32_t value;
};

struct Event {
  Handle card;
  uint64_t type, xid;
  uint32_t unread[2];
};

struct Placement {
  uint32_t start, size;
};

struct GpuProfileInfo {
  uint32_t version = Version2<GpuProfileInfo>();
  uint32_t id, peer_to_peer, slices, most;
  uint32_t unread[6];
  uint64_t mebibytes;
  char name[kTextLength];
};

struct GpuInstanceInfo {
  Handle card;
  uint32_t id, profile;
  Placement placement;
};

struct ComputeProfileInfo {
  uint32_t id, slices, most;
  uint32_t unread[6];
};

struct ComputeInstanceInfo {
  Handle card, gpu_instance;
  uint32_t id;
  uint32_t unread[3];
};

// A function that takes `Args`.
template <typename... Args>
struct Action {
  const char* symbol;
};

// A function that takes `Args`, and then a pointer to its result.
template <typename Result, typename... Args>
struct Query {
  const char* symbol;
};

// clang-format off
inline constexpr Action<> kInit{"nvmlInit_v2"};
inline constexpr Action<> kShutdown{"nvmlShutdown"};
inline constexpr Action<char*, uint32_t> kGetDriverVersion{"nvmlSystemGetDriverVersion"};
inline constexpr Query<uint32_t> kGetCount{"nvmlDeviceGetCount_v2"};
inline constexpr Query<Handle, uint32_t> kGetCard{"nvmlDeviceGetHandleByIndex_v2"};

inline constexpr Action<Handle, char*, uint32_t> kGetUuid{"nvmlDeviceGetUUID"};
inline constexpr Action<Handle, char*, uint32_t> kGetName{"nvmlDeviceGetName"};
inline constexpr Query<uint32_t, Handle> kGetMinor{"nvmlDeviceGetMinorNumber"};
inline constexpr Query<PciInfo, Handle> kGetPciInfo{"nvmlDeviceGetPciInfo_v3"};
inline constexpr Query<uint32_t, Handle> kGetCores{"nvmlDeviceGetNumGpuCores"};
inline constexpr Query<uint32_t, Handle> kGetPersistence{"nvmlDeviceGetPersistenceMode"};
inline constexpr Query<MemoryInfo, Handle> kGetMemory{"nvmlDeviceGetMemoryInfo_v2"};
inline constexpr Query<Utilization, Handle> kGetUtilization{"nvmlDeviceGetUtilizationRates"};
inline constexpr Query<uint32_t, Handle, uint32_t> kGetCelsius{"nvmlDeviceGetTemperature"};
inline constexpr Query<uint32_t, Handle> kGetMilliwatts{"nvmlDeviceGetPowerUsage"};
inline constexpr Action<Handle, uint32_t*, ProcessInfo*> kListProcesses{"nvmlDeviceGetComputeRunningProcesses_v3"};
inline constexpr Action<Handle, ProcessSample*, uint32_t*, uint64_t> kSampleProcesses{"nvmlDeviceGetProcessUtilization"};

inline constexpr Query<uint32_t, Handle, uint32_t> kGetLinkState{"nvmlDeviceGetNvLinkState"};
inline constexpr Query<uint32_t, Handle, uint32_t> kGetLinkType{"nvmlDeviceGetNvLinkRemoteDeviceType"};
inline constexpr Query<PciInfo, Handle, uint32_t> kGetLinkPeer{"nvmlDeviceGetNvLinkRemotePciInfo_v2"};
inline constexpr Query<uint32_t, Handle, Handle> kGetPcieDistance{"nvmlDeviceGetTopologyCommonAncestor"};

inline constexpr Query<Handle> kCreateEventSet{"nvmlEventSetCreate"};
inline constexpr Action<Handle> kFreeEventSet{"nvmlEventSetFree"};
inline constexpr Action<Handle, uint64_t, Handle> kRegisterEvents{"nvmlDeviceRegisterEvents"};
inline constexpr Action<Handle, Event*, uint32_t> kAwaitEvent{"nvmlEventSetWait_v2"};
inline constexpr Action<Handle, int32_t, FieldValue*> kGetFields{"nvmlDeviceGetFieldValues"};
inline constexpr Action<Handle, uint32_t*, uint32_t*, uint32_t*, uint32_t*> kGetRemappedRows{"nvmlDeviceGetRemappedRows"};

inline constexpr Action<Handle, uint32_t*, uint32_t*> kGetMigMode{"nvmlDeviceGetMigMode"};
inline constexpr Query<GpuProfileInfo, Handle, uint32_t> kGetGpuProfile{"nvmlDeviceGetGpuInstanceProfileInfoV"};
inline constexpr Action<Handle, uint32_t, Placement*, uint32_t*> kListPlacements{"nvmlDeviceGetGpuInstancePossiblePlacements_v2"};
inline constexpr Action<Handle, uint32_t, Handle*, uint32_t*> kListGpuInstances{"nvmlDeviceGetGpuInstances"};
inline constexpr Query<GpuInstanceInfo, Handle> kGetGpuInstance{"nvmlGpuInstanceGetInfo"};
inline constexpr Query<Handle, Handle, uint32_t, const Placement*> kCreateGpuInstance{"nvmlDeviceCreateGpuInstanceWithPlacement"};
inline constexpr Action<Handle> kDestroyGpuInstance{"nvmlGpuInstanceDestroy"};
inline constexpr Query<ComputeProfileInfo, Handle, uint32_t, uint32_t> kGetComputeProfile{"nvmlGpuInstanceGetComputeInstanceProfileInfo"};
inline constexpr Action<Handle, uint32_t, Handle*, uint32_t*> kListComputeInstances{"nvmlGpuInstanceGetComputeInstances"};
inline constexpr Query<ComputeInstanceInfo, Handle> kGetComputeInstance{"nvmlComputeInstanceGetInfo_v2"};
inline constexpr Query<Handle, Handle, uint32_t> kCreateComputeInstance{"nvmlGpuInstanceCreateComputeInstance"};
inline constexpr Action<Handle> kDestroyComputeInstance{"nvmlComputeInstanceDestroy"};
inline constexpr Query<uint32_t, Handle> kGetMigDeviceLimit{"nvmlDeviceGetMaxMigDeviceCount"};
inline constexpr Query<Handle, Handle, uint32_t> kGetMigDevice{"nvmlDeviceGetMigDeviceHandleByIndex"};
inline constexpr Query<uint32_t, Handle> kGetGpuInstanceId{"nvmlDeviceGetGpuInstanceId"};
// clang-format on

}  // namespace accelslice::nvidia
