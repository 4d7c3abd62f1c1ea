// Compares the backend's idea of NVML with NVIDIA's own header and library.
#include "backends/nvidia/nvml_abi.h"

#include <dlfcn.h>
#include <nvml.h>

#include <type_traits>
#include <vector>

#include "gtest/gtest.h"

namespace accelslice::nvidia {
namespace {

#define EXPECT_FIELD(Ours, ours, Theirs, theirs)             \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs)); \
  EXPECT_EQ(sizeof(Ours().ours), sizeof(Theirs().theirs))

TEST(NvmlAbi, FieldsLieWhereTheHeaderHasThem) {
  EXPECT_FIELD(PciInfo, bus_id, nvmlPciInfo_t, busId);
  EXPECT_FIELD(MemoryInfo, total, nvmlMemory_v2_t, total);
  EXPECT_FIELD(MemoryInfo, reserved, nvmlMemory_v2_t, reserved);
  EXPECT_FIELD(MemoryInfo, used, nvmlMemory_v2_t, used);
  EXPECT_FIELD(Utilization, cores, nvmlUtilization_t, gpu);
  EXPECT_FIELD(ProcessInfo, pid, nvmlProcessInfo_t, pid);
  EXPECT_FIELD(ProcessInfo, used, nvmlProcessInfo_t, usedGpuMemory);
  EXPECT_FIELD(ProcessSample, pid, nvmlProcessUtilizationSample_t, pid);
  EXPECT_FIELD(ProcessSample, microseconds, nvmlProcessUtilizationSample_t, timeStamp);
  EXPECT_FIELD(ProcessSample, cores, nvmlProcessUtilizationSample_t, smUtil);
  EXPECT_FIELD(FieldValue, field, nvmlFieldValue_t, fieldId);
  EXPECT_FIELD(FieldValue, code, nvmlFieldValue_t, nvmlReturn);
  EXPECT_FIELD(FieldValue, value, nvmlFieldValue_t, value.uiVal);
  EXPECT_EQ(offsetof(Event, card), offsetof(nvmlEventData_t, device));
  EXPECT_FIELD(Event, xid, nvmlEventData_t, eventData);
  EXPECT_FIELD(Placement, start, nvmlGpuInstancePlacement_t, start);
  EXPECT_FIELD(Placement, size, nvmlGpuInstancePlacement_t, size);
  EXPECT_FIELD(GpuProfileInfo, id, nvmlGpuInstanceProfileInfo_v2_t, id);
  EXPECT_FIELD(GpuProfileInfo, slices, nvmlGpuInstanceProfileInfo_v2_t, sliceCount);
  EXPECT_FIELD(GpuProfileInfo, mebibytes, nvmlGpuInstanceProfileInfo_v2_t, memorySizeMB);
  EXPECT_FIELD(GpuProfileInfo, name, nvmlGpuInstanceProfileInfo_v2_t, name);
  EXPECT_FIELD(GpuInstanceInfo, id, nvmlGpuInstanceInfo_t, id);
  EXPECT_FIELD(GpuInstanceInfo, placement, nvmlGpuInstanceInfo_t, placement);
  EXPECT_FIELD(ComputeProfileInfo, id, nvmlComputeInstanceProfileInfo_t, id);
  EXPECT_FIELD(ComputeProfileInfo, slices, nvmlComputeInstanceProfileInfo_t, sliceCount);
  EXPECT_FIELD(ComputeInstanceInfo, id, nvmlComputeInstanceInfo_t, id);
}

TEST(NvmlAbi, ConstantsAreTheHeaders) {
  EXPECT_EQ(MemoryInfo().version, nvmlMemory_v2);
  EXPECT_EQ(GpuProfileInfo().version, nvmlGpuInstanceProfileInfo_v2);
  EXPECT_EQ(kTextLength, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
  EXPECT_EQ(kMostLinks, NVML_NVLINK_MAX_LINKS);
  EXPECT_EQ(kLinkToSwitch, NVML_NVLINK_DEVICE_TYPE_SWITCH);
  EXPECT_EQ(kDieSensor, NVML_TEMPERATURE_GPU);
  EXPECT_EQ(kXidEvents, nvmlEventTypeXidCriticalError);
  EXPECT_EQ(kRecoveryActionField, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
  EXPECT_EQ(kSharedEngines, NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED);
}

// NOLINTBEGIN(bugprone-sizeof-expression): some arguments are pointers.
// An argument's size, or the negative size of what it points to. A handle counts as a value.
template <typename T>
int SizeOf() {
  using Target = std::remove_pointer_t<T>;
  if constexpr (std::is_pointer_v<T> && !std::is_void_v<Target> && requires { sizeof(Target); }) {
    return -SizeOf<Target>();
  }
  return sizeof(T);
}
// NOLINTEND(bugprone-sizeof-expression)

template <typename... Args>
std::vector<int> Arguments(Action<Args...>) {
  return {SizeOf<Args>()...};
}

template <typename Result, typename... Args>
std::vector<int> Arguments(Query<Result, Args...>) {
  return Arguments(Action<Args..., Result*>());
}

template <typename... Args>
std::vector<int> Arguments(nvmlReturn_t (*)(Args...)) {
  return Arguments(Action<Args...>());
}

// The header's macros turn a plain name into that of the present version.
#define SYMBOL(name) #name
#define EXPECT_FUNCTION(ours, theirs)                            \
  EXPECT_STREQ((ours).symbol, SYMBOL(theirs));                   \
  EXPECT_EQ(Arguments(ours), Arguments(decltype (&(theirs))())); \
  EXPECT_NE(dlsym(library, (ours).symbol), nullptr) << (ours).symbol

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

TEST(NvmlAbi, FunctionsTakeWhatTheHeaderSaysAndAnOldDriverHasThem) {
  void* library = dlopen(NVIDIA_LIB_DIR "/libnvidia-ml.so.1", RTLD_LAZY);
  ASSERT_NE(library, nullptr) << dlerror();
  EXPECT_FUNCTION(kInit, nvmlInit);
  EXPECT_FUNCTION(kShutdown, nvmlShutdown);
  EXPECT_FUNCTION(kGetDriverVersion, nvmlSystemGetDriverVersion);
  EXPECT_FUNCTION(kGetCount, nvmlDeviceGetCount);
  EXPECT_FUNCTION(kGetCard, nvmlDeviceGetHandleByIndex);
  EXPECT_FUNCTION(kGetUuid, nvmlDeviceGetUUID);
  EXPECT_FUNCTION(kGetName, nvmlDeviceGetName);
  EXPECT_FUNCTION(kGetMinor, nvmlDeviceGetMinorNumber);
  EXPECT_FUNCTION(kGetPciInfo, nvmlDeviceGetPciInfo);
  EXPECT_FUNCTION(kGetCores, nvmlDeviceGetNumGpuCores);
  EXPECT_FUNCTION(kGetPersistence, nvmlDeviceGetPersistenceMode);
  EXPECT_FUNCTION(kGetMemory, nvmlDeviceGetMemoryInfo_v2);
  EXPECT_FUNCTION(kGetUtilization, nvmlDeviceGetUtilizationRates);
  EXPECT_FUNCTION(kGetCelsius, nvmlDeviceGetTemperature);
  EXPECT_FUNCTION(kGetMilliwatts, nvmlDeviceGetPowerUsage);
  EXPECT_FUNCTION(kListProcesses, nvmlDeviceGetComputeRunningProcesses);
  EXPECT_FUNCTION(kSampleProcesses, nvmlDeviceGetProcessUtilization);
  EXPECT_FUNCTION(kGetLinkState, nvmlDeviceGetNvLinkState);
  EXPECT_FUNCTION(kGetLinkType, nvmlDeviceGetNvLinkRemoteDeviceType);
  EXPECT_FUNCTION(kGetLinkPeer, nvmlDeviceGetNvLinkRemotePciInfo);
  EXPECT_FUNCTION(kGetPcieDistance, nvmlDeviceGetTopologyCommonAncestor);
  EXPECT_FUNCTION(kCreateEventSet, nvmlEventSetCreate);
  EXPECT_FUNCTION(kFreeEventSet, nvmlEventSetFree);
  EXPECT_FUNCTION(kRegisterEvents, nvmlDeviceRegisterEvents);
  EXPECT_FUNCTION(kAwaitEvent, nvmlEventSetWait);
  EXPECT_FUNCTION(kGetFields, nvmlDeviceGetFieldValues);
  EXPECT_FUNCTION(kGetRemappedRows, nvmlDeviceGetRemappedRows);
  EXPECT_FUNCTION(kGetMigMode, nvmlDeviceGetMigMode);
  EXPECT_FUNCTION(kGetGpuProfile, nvmlDeviceGetGpuInstanceProfileInfoV);
  EXPECT_FUNCTION(kListPlacements, nvmlDeviceGetGpuInstancePossiblePlacements_v2);
  EXPECT_FUNCTION(kListGpuInstances, nvmlDeviceGetGpuInstances);
  EXPECT_FUNCTION(kGetGpuInstance, nvmlGpuInstanceGetInfo);
  EXPECT_FUNCTION(kCreateGpuInstance, nvmlDeviceCreateGpuInstanceWithPlacement);
  EXPECT_FUNCTION(kDestroyGpuInstance, nvmlGpuInstanceDestroy);
  EXPECT_FUNCTION(kGetComputeProfile, nvmlGpuInstanceGetComputeInstanceProfileInfo);
  EXPECT_FUNCTION(kListComputeInstances, nvmlGpuInstanceGetComputeInstances);
  EXPECT_FUNCTION(kGetComputeInstance, nvmlComputeInstanceGetInfo);
  EXPECT_FUNCTION(kCreateComputeInstance, nvmlGpuInstanceCreateComputeInstance);
  EXPECT_FUNCTION(kDestroyComputeInstance, nvmlComputeInstanceDestroy);
  EXPECT_FUNCTION(kGetMigDeviceLimit, nvmlDeviceGetMaxMigDeviceCount);
  EXPECT_FUNCTION(kGetMigDevice, nvmlDeviceGetMigDeviceHandleByIndex);
  EXPECT_FUNCTION(kGetGpuInstanceId, nvmlDeviceGetGpuInstanceId);
}

}  // namespace
}  // namespace accelslice::nvidia
