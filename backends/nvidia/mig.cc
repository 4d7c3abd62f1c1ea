#include "backends/nvidia/mig.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "backends/nvidia/names.h"
#include "hal/card_checks.h"

namespace accelslice::nvidia {
namespace {

// Profiles are asked for by an index, which is the same on every card. A driver calls the indices
// that it does not know invalid.
constexpr uint32_t kIndexLimit = 32;
constexpr uint32_t kOfferedIndices[] = {0, 1, 2, 3, 4, 5, 6, 9};

bool IsAbsent(const absl::Status& status) {
  return absl::IsUnimplemented(status) || absl::IsInvalidArgument(status);
}

}  // namespace

absl::StatusOr<Mig> Mig::Read(const Nvml& nvml, Handle card, uint32_t minor) {
  Mig mig(nvml, card, minor);
  for (uint32_t index = 0; index < kIndexLimit; ++index) {
    const absl::StatusOr<GpuProfileInfo> info = nvml.Get(kGetGpuProfile, card, index);
    if (IsAbsent(info.status())) continue;
    RETURN_IF_ERROR(info.status());
    Profile& profile = mig.profiles_.emplace_back();
    profile.name = std::string(absl::StripPrefix(TextOf(info->name), "MIG "));
    profile.core_slices = static_cast<int>(info->slices);
    profile.memory = Mebibytes(static_cast<int64_t>(info->mebibytes));
    profile.id = info->id;
    profile.offered = std::ranges::count(kOfferedIndices, index) > 0;
    ASSIGN_OR_RETURN(const std::vector<Placement> places,
                     nvml.List(kListPlacements, card, info->id));
    for (const Placement& place : places) {
      profile.size = static_cast<int>(place.size);
      profile.starts.push_back(static_cast<int>(place.start));
    }
  }
  return mig;
}

MigLayout Mig::Layout() const {
  std::vector<MigProfile> offered;
  for (const Profile& profile : profiles_) {
    if (profile.offered && !profile.starts.empty()) offered.push_back(profile);
  }
  return MigLayout(std::move(offered));
}

absl::StatusOr<Mig::Partitions> Mig::List(DeviceNumbers& numbers) const {
  ASSIGN_OR_RETURN(const std::vector<Instance> instances, Instances());
  Partitions partitions;
  const std::optional<int> major = instances.empty() ? std::nullopt : numbers.Major("nvidia-caps");
  for (const Instance& instance : instances) {
    // One that is half made, or that an administrator has divided, cannot pass for a slice's.
    Attributes& partition =
        partitions[instance.Partition() + (instance.compute ? "" : "-unfilled")];
    partition.Set(kStart, instance.info.placement.start).Set(kSize, instance.info.placement.size);
    if (instance.compute == nullptr) continue;

    partition.Set(kGpuInstanceId, instance.info.id);
    ASSIGN_OR_RETURN(const ComputeInstanceInfo compute,
                     nvml_->Get(kGetComputeInstance, instance.compute));
    const std::string path = absl::StrCat("gpu", minor_, "/gi", instance.info.id);
    const auto outer = numbers.CapabilityMinor(path + "/access");
    const auto inner = numbers.CapabilityMinor(absl::StrCat(path, "/ci", compute.id, "/access"));
    if (!major || !outer || !inner) continue;
    partition.Set(kCapabilityMajor, *major)
        .Set(kGpuInstanceMinor, *outer)
        .Set(kComputeInstanceMinor, *inner);
  }
  return partitions;
}

// Only a MIG device gives an instance's memory, and their indices can have gaps.
std::map<std::string, Consumption> Mig::Measure(const Partitions& partitions) const {
  std::map<std::string, Consumption> measured;
  if (partitions.empty()) return measured;
  const uint32_t limit = std::min(nvml_->Get(kGetMigDeviceLimit, card_).value_or(0), kIndexLimit);
  for (uint32_t index = 0; index < limit; ++index) {
    const absl::StatusOr<Handle> device = nvml_->Get(kGetMigDevice, card_, index);
    if (!device.ok()) continue;
    const absl::StatusOr<uint32_t> id = nvml_->Get(kGetGpuInstanceId, *device);
    const absl::StatusOr<MemoryInfo> memory = nvml_->Get(kGetMemory, *device);
    if (!id.ok() || !memory.ok()) continue;
    for (const auto& [name, partition] : partitions) {
      if (partition.Number(kGpuInstanceId, -1) != *id) continue;
      measured[name].memory_used = Mebibytes::FromBytes(memory->used);
    }
  }
  return measured;
}

absl::Status Mig::Create(const Device& device, const Slice& slice) const {
  const int64_t start = slice.attributes.Number(kStart, -1);
  const auto profile = std::ranges::find_if(profiles_, [&](const Profile& each) {
    return each.PartitionAt(start) == slice.partition && std::ranges::count(each.starts, start) > 0;
  });
  if (profile == profiles_.end()) return UnknownPartition(device, slice);

  ASSIGN_OR_RETURN(const std::vector<Instance> instances, Instances());
  for (const Instance& instance : instances) {
    if (instance.Partition() != slice.partition) continue;
    const absl::Status filled = Fill(instance);
    if (!absl::IsResourceExhausted(filled)) return filled;
    return absl::AlreadyExistsError("an administrator has divided an instance in its place");
  }

  const Placement place = {static_cast<uint32_t>(start), static_cast<uint32_t>(profile->size)};
  const absl::StatusOr<Handle> made = nvml_->Get(kCreateGpuInstance, card_, profile->id, &place);
  if (absl::IsResourceExhausted(made.status())) {
    return absl::AlreadyExistsError("another instance has taken its place");
  }
  RETURN_IF_ERROR(made.status());
  ASSIGN_OR_RETURN(const Instance instance, Inspect(*profile, *made));
  return Fill(instance);
}

absl::Status Mig::Destroy(const Slice& slice) const {
  ASSIGN_OR_RETURN(const std::vector<Instance> instances, Instances());
  for (const Instance& instance : instances) {
    if (instance.Partition() != slice.partition) continue;
    if (instance.compute != nullptr) {
      RETURN_IF_ERROR(nvml_->Call(kDestroyComputeInstance, instance.compute));
    }
    return nvml_->Call(kDestroyGpuInstance, instance.handle);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Mig::Instance>> Mig::Instances() const {
  std::vector<Instance> instances;
  for (const Profile& profile : profiles_) {
    ASSIGN_OR_RETURN(const std::vector<Handle> handles,
                     nvml_->List(kListGpuInstances, card_, profile.id));
    for (Handle handle : handles) {
      ASSIGN_OR_RETURN(instances.emplace_back(), Inspect(profile, handle));
    }
  }
  return instances;
}

absl::StatusOr<Mig::Instance> Mig::Inspect(const Profile& profile, Handle handle) const {
  Instance instance = {&profile, handle};
  ASSIGN_OR_RETURN(instance.info, nvml_->Get(kGetGpuInstance, handle));
  for (uint32_t index = 0; index < kIndexLimit; ++index) {
    const auto compute = nvml_->Get(kGetComputeProfile, handle, index, kSharedEngines);
    if (IsAbsent(compute.status())) continue;
    RETURN_IF_ERROR(compute.status());
    if (std::cmp_not_equal(compute->slices, profile.core_slices)) continue;
    instance.compute_profile = compute->id;
    ASSIGN_OR_RETURN(const std::vector<Handle> filling,
                     nvml_->List(kListComputeInstances, handle, compute->id));
    if (!filling.empty()) instance.compute = filling.front();
    return instance;
  }
  return absl::InternalError("NVML has no compute profile that fills a " + profile.name);
}

absl::Status Mig::Fill(const Instance& instance) const {
  if (instance.compute != nullptr) return absl::OkStatus();
  return nvml_->Get(kCreateComputeInstance, instance.handle, instance.compute_profile).status();
}

}  // namespace accelslice::nvidia
