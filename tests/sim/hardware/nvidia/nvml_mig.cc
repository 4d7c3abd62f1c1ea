// The stand-in's MIG calls, with the profiles of an A100 of 40 GB.

#include <bit>
#include <cstdlib>
#include <utility>

#include "tests/sim/hardware/nvidia/nvml_card.h"

namespace accelslice::sim::stand_in {
namespace {

constexpr int kInUse = 19;
constexpr int kNoResources = 23;
constexpr unsigned kMostMigDevices = 7;
constexpr uint64_t kIdleMebibytes = 13;

struct Profile {
  unsigned index, id, slices, size;
  unsigned starts;  // A bit for each.
  uint64_t mebibytes;
  const char* name;
};

constexpr unsigned kIndices = 10;
constexpr Profile kProfiles[] = {
    {0, 19, 1, 1, 0x7f, 4864, "1g.5gb"},  {1, 14, 2, 2, 0x15, 9856, "2g.10gb"},
    {2, 9, 3, 4, 0x11, 19968, "3g.20gb"}, {3, 5, 4, 4, 0x01, 19968, "4g.20gb"},
    {4, 0, 7, 8, 0x01, 40192, "7g.40gb"}, {7, 20, 1, 1, 0x7f, 4864, "1g.5gb+me"},
    {9, 15, 1, 2, 0x55, 9856, "1g.10gb"},
};
// By a compute profile's index, which is also its id.
constexpr unsigned kComputeSlices[] = {1, 2, 3, 4, 7};

const Profile* FindProfile(unsigned Profile::* key, unsigned value) {
  const Profile* profile = std::ranges::find(kProfiles, value, key);
  return profile == std::end(kProfiles) ? nullptr : profile;
}

struct Instance {
  // Its place decides, so the next instance there has the same id.
  unsigned Id() const {
    return (profile->size == 1 ? 7 : 8 / profile->size - 1) + start / profile->size;
  }
  unsigned Places() const { return ((1U << profile->size) - 1) << start; }

  const Profile* profile;
  unsigned start;
  unsigned compute_slices;  // Of its one compute instance; 0 if it has none.
};
using Instances = std::vector<Instance>;

// Of a GPU instance, its compute instance and their MIG device alike: the card, and the start.
using InstanceHandle = const std::pair<Handle, unsigned>*;

std::set<std::pair<Handle, unsigned>> instance_handles;

InstanceHandle HandleOf(Handle card, unsigned start) {
  return &*instance_handles.emplace(card, start).first;
}

// Stores what `action` changes.
int WithInstances(Handle card, const std::function<int(Instances&)>& action) {
  return With(card, [&](const Gpu& gpu) {
    if (!gpu.Has("mig")) return kNotSupported;
    const std::string before = Read(gpu.File("instances"));
    Instances instances;
    std::istringstream lines(before);
    for (unsigned id = 0, start = 0, slices = 0; lines >> id >> start >> slices;) {
      instances.push_back({FindProfile(&Profile::id, id), start, slices});
    }
    const int code = action(instances);
    std::ostringstream after;
    for (const Instance& each : instances) {
      if (&each != instances.data()) after << '\n';
      after << each.profile->id << ' ' << each.start << ' ' << each.compute_slices;
    }
    if (after.str() != before) Write(gpu.File("instances"), after.str());
    return code;
  });
}

int WithProfile(Handle card, unsigned id,
                const std::function<int(const Profile&, Instances&)>& action) {
  return WithInstances(card, [&](Instances& instances) {
    const Profile* profile = FindProfile(&Profile::id, id);
    return profile == nullptr ? kNotSupported : action(*profile, instances);
  });
}

int WithInstance(InstanceHandle handle, const std::function<int(Instance&)>& action) {
  return WithInstances(handle->first, [&](Instances& instances) -> int {
    const auto instance = std::ranges::find(instances, handle->second, &Instance::start);
    if (instance == instances.end()) return kInvalidArgument;
    const int code = action(*instance);
    if (instance->profile == nullptr) instances.erase(instance);
    return code;
  });
}

struct NvmlPlacement {
  unsigned start, size;
};

struct NvmlGpuProfile {
  unsigned version, id, peer_to_peer, slices, count, multiprocessors, engines[5];
  uint64_t mebibytes;
  char name[96];
};
static_assert(sizeof(NvmlGpuProfile) == 152 && offsetof(NvmlGpuProfile, mebibytes) == 48);

struct NvmlGpuInstance {
  Handle device;
  unsigned id, profile;
  NvmlPlacement placement;
};
static_assert(sizeof(NvmlGpuInstance) == 24);

struct NvmlComputeProfile {
  unsigned id, slices, count, multiprocessors, engines[5];
};
static_assert(sizeof(NvmlComputeProfile) == 36);

struct NvmlComputeInstance {
  Handle device;
  InstanceHandle gpu_instance;
  unsigned id, profile;
  NvmlPlacement placement;
};
static_assert(sizeof(NvmlComputeInstance) == 32);

}  // namespace

int WithMigMemory(const void* device, const std::function<int(uint64_t, uint64_t)>& action) {
  for (const auto& handle : instance_handles) {
    if (&handle != device) continue;
    return WithInstance(&handle, [&](Instance& it) {
      uint64_t used = kIdleMebibytes;
      for (const Process& process : Gpu{*handle.first}.Processes()) {
        if (process.instance_start == it.start) used += process.mebibytes;
      }
      return action(it.profile->mebibytes, used);
    });
  }
  return kInvalidArgument;
}

extern "C" {

int nvmlDeviceGetMigMode(Handle card, unsigned* current, unsigned* pending) {
  return With(card, [&](const Gpu& gpu) {
    const int code = std::atoi(Read(gpu.File("mig-code")).c_str());
    return code != 0 ? code : Give(current, *pending = gpu.Has("mig"));
  });
}

int nvmlDeviceGetMaxMigDeviceCount(Handle card, unsigned* count) {
  return With(card, [&](const Gpu&) { return Give(count, kMostMigDevices); });
}

// The start serves as the index, so there are gaps, as there are once an instance is destroyed.
int nvmlDeviceGetMigDeviceHandleByIndex(Handle card, unsigned index, InstanceHandle* device) {
  return WithInstances(card, [&](Instances& instances) {
    const auto instance = std::ranges::find(instances, index, &Instance::start);
    if (instance == instances.end() || instance->compute_slices == 0) return kNotFound;
    return Give(device, HandleOf(card, index));
  });
}

int nvmlDeviceGetGpuInstanceId(InstanceHandle device, unsigned* id) {
  return WithInstance(device, [&](Instance& it) { return Give(id, it.Id()); });
}

int nvmlDeviceGetGpuInstanceProfileInfoV(Handle card, unsigned index, NvmlGpuProfile* info) {
  return WithInstances(card, [&](Instances&) -> int {
    if (!IsVersion2(info)) return kWrongVersion;
    if (index >= kIndices) return kInvalidArgument;
    const Profile* profile = FindProfile(&Profile::index, index);
    if (profile == nullptr) return kNotSupported;
    *info = {.version = info->version,
             .id = profile->id,
             .slices = profile->slices,
             .count = static_cast<unsigned>(std::popcount(profile->starts)),
             .mebibytes = profile->mebibytes};
    return CopyText(std::string("MIG ") + profile->name, info->name, sizeof info->name);
  });
}

int nvmlDeviceGetGpuInstancePossiblePlacements_v2(Handle card, unsigned id, NvmlPlacement* places,
                                                  unsigned* count) {
  return WithProfile(card, id, [&](const Profile& profile, Instances&) {
    *count = 0;
    for (unsigned start = 0; start < 8; ++start) {
      if (profile.starts >> start & 1) places[(*count)++] = {start, profile.size};
    }
    return kSuccess;
  });
}

int nvmlDeviceGetGpuInstances(Handle card, unsigned id, InstanceHandle* handles, unsigned* count) {
  return WithProfile(card, id, [&](const Profile& profile, Instances& instances) {
    *count = 0;
    for (const Instance& each : instances) {
      if (each.profile == &profile) handles[(*count)++] = HandleOf(card, each.start);
    }
    return kSuccess;
  });
}

int nvmlDeviceCreateGpuInstanceWithPlacement(Handle card, unsigned id, const NvmlPlacement* place,
                                             InstanceHandle* handle) {
  return WithProfile(card, id, [&](const Profile& profile, Instances& instances) -> int {
    if (place->size != profile.size || place->start >= 8 || !(profile.starts >> place->start & 1)) {
      return kInvalidArgument;
    }
    const Instance made = {&profile, place->start, 0};
    for (const Instance& other : instances) {
      if (other.Places() & made.Places()) return kNoResources;
    }
    instances.push_back(made);
    return Give(handle, HandleOf(card, made.start));
  });
}

int nvmlGpuInstanceGetInfo(InstanceHandle handle, NvmlGpuInstance* info) {
  return WithInstance(handle, [&](Instance& it) {
    return Give(info, NvmlGpuInstance{
                          handle->first, it.Id(), it.profile->id, {it.start, it.profile->size}});
  });
}

int nvmlGpuInstanceDestroy(InstanceHandle handle) {
  return WithInstance(handle, [](Instance& it) {
    return it.compute_slices != 0 ? kInUse : Give(&it.profile, nullptr);
  });
}

int nvmlGpuInstanceGetComputeInstanceProfileInfo(InstanceHandle handle, unsigned index,
                                                 unsigned engines, NvmlComputeProfile* info) {
  return WithInstance(handle, [&](Instance& it) -> int {
    if (index >= std::size(kComputeSlices) || engines != 0) return kInvalidArgument;
    const unsigned slices = kComputeSlices[index];
    if (slices > it.profile->slices) return kNotSupported;
    return Give(info, NvmlComputeProfile{index, slices, it.profile->slices / slices});
  });
}

int nvmlGpuInstanceGetComputeInstances(InstanceHandle handle, unsigned id, InstanceHandle* handles,
                                       unsigned* count) {
  return WithInstance(handle, [&](Instance& it) {
    if (id >= std::size(kComputeSlices)) return kNotSupported;
    handles[0] = handle;
    return Give(count, it.compute_slices == kComputeSlices[id]);
  });
}

int nvmlGpuInstanceCreateComputeInstance(InstanceHandle handle, unsigned id, InstanceHandle* made) {
  return WithInstance(handle, [&](Instance& it) {
    if (id >= std::size(kComputeSlices)) return kNotSupported;
    if (it.compute_slices != 0 || kComputeSlices[id] > it.profile->slices) return kNoResources;
    it.compute_slices = kComputeSlices[id];
    return Give(made, handle);
  });
}

int nvmlComputeInstanceGetInfo_v2(InstanceHandle handle, NvmlComputeInstance* info) {
  return WithInstance(handle, [&](Instance& it) -> int {
    if (it.compute_slices == 0) return kInvalidArgument;
    return Give(info, NvmlComputeInstance{handle->first, handle});
  });
}

int nvmlComputeInstanceDestroy(InstanceHandle handle) {
  if (std::filesystem::exists(HostPath(Gpu{*handle->first}.File("busy")))) return kInUse;
  return WithInstance(handle, [](Instance& it) { return Give(&it.compute_slices, 0); });
}

}  // extern "C"

}  // namespace accelslice::sim::stand_in
