#include "backends/nvidia/planner.h"

#include <algorithm>
#include <array>

#include "backends/nvidia/mig_layout.h"
#include "backends/nvidia/names.h"

namespace accelslice::nvidia {
namespace {

// Above the cost of a single NVLink.
constexpr int kPcieCost = 100;
// NVML's distances, for a host on which it gives none.
constexpr int kSameSocket = 40;
constexpr int kCrossSocket = 50;

bool IsInMigMode(const Device& device) { return device.attributes.Has(kMigProfiles); }

// A slice from before the mode was switched has no places, and so takes all.
Places TakenPlaces(const DeviceUsage& usage) {
  Places taken = 0;
  const auto take = [&](const Attributes& occupant) {
    taken |= PlacesAt(occupant.Number(kStart), occupant.Number(kSize));
  };
  for (const auto& [name, partition] : usage.device->partitions) take(partition);
  for (const Slice* slice : usage.slices) take(slice->attributes);
  return taken;
}

absl::StatusOr<Slice> PlanInstance(const Request& request, const DeviceUsage& usage) {
  const Device& device = *usage.device;
  const MigLayout layout = MigLayout::Parse(device.attributes.Text(kMigProfiles));
  if (layout.empty()) return absl::FailedPreconditionError("NVML gives no MIG profile for it");
  const MigProfile& profile = layout.SmallestCover(request, device);
  const std::optional<int> start = layout.BestStart(profile, TakenPlaces(usage));
  if (!start) {
    return absl::ResourceExhaustedError(
        absl::StrCat("every place for a MIG instance of ", profile.name, " is taken"));
  }
  Slice slice{
      .device = device.id,
      .memory = profile.memory,
      .core_percent = 100 * profile.core_slices / layout.whole().core_slices,
      .memory_enforcement = Enforcement::kHardware,
      .core_enforcement = Enforcement::kHardware,
      .partition = profile.PartitionAt(*start),
  };
  slice.attributes.Set(kStart, *start).Set(kSize, profile.size);
  return slice;
}

// Nothing holds a slice to its cores. Those that are asked for are booked all the same, so that
// two slices which each want most of a card land on different ones.
int UnbookedCores(const DeviceUsage& usage) {
  int64_t percent = 100;
  for (const Slice* slice : usage.slices) percent -= slice->attributes.Number(kBookedCores);
  return static_cast<int>(std::max<int64_t>(percent, 0));
}

absl::StatusOr<Slice> PlanCap(const Request& request, const DeviceUsage& usage) {
  const Device& device = *usage.device;
  Slice slice{.device = device.id,
              .memory = ScaledMemory(request, device),
              .core_percent = CoreSteps(request, device, 100)};
  if (slice.memory > FreeMemory(usage) || request.core_percent > UnbookedCores(usage)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "only ", FreeGib(usage), " GiB and ", UnbookedCores(usage), "% of the cores are free"));
  }
  if (request.core_percent) slice.attributes.Set(kBookedCores, *request.core_percent);
  return slice;
}

int OneWayCost(const Device& from, const Device& to) {
  const auto peer = from.fabric_peers.find(to.pci_address);
  if (peer != from.fabric_peers.end()) return peer->second;
  const int64_t distance = from.attributes.Number(
      PcieDistanceKey(to.pci_address), from.numa_node == to.numa_node ? kSameSocket : kCrossSocket);
  return kPcieCost + static_cast<int>(std::clamp<int64_t>(distance, 0, kCrossSocket));
}

DeviceNode MadeNode(const std::string& path, int64_t major, int64_t minor) {
  return {path, path, DeviceNode::Number{static_cast<int>(major), static_cast<int>(minor)}};
}

}  // namespace

absl::StatusOr<Slice> NvidiaPlanner::Plan(const Request& request, const DeviceUsage& usage,
                                          std::span<const DeviceUsage> /*host*/) const {
  return IsInMigMode(*usage.device) ? PlanInstance(request, usage) : PlanCap(request, usage);
}

Capacity NvidiaPlanner::Remaining(const DeviceUsage& usage,
                                  std::span<const DeviceUsage> /*host*/) const {
  const Device& device = *usage.device;
  if (!IsInMigMode(device)) {
    return FreeGib(usage) > 0 ? Capacity{FreeGib(usage), UnbookedCores(usage)} : Capacity();
  }
  const MigLayout layout = MigLayout::Parse(device.attributes.Text(kMigProfiles));
  if (layout.empty()) return {};
  const int places = layout.UsablePlaces(TakenPlaces(usage));
  return {device.nominal_gib * places / layout.whole().size, 100 * places / layout.whole().size};
}

int NvidiaPlanner::LinkCost(const Device& a, const Device& b) const {
  return std::max(OneWayCost(a, b), OneWayCost(b, a));
}

// CUDA skips a card whose node it cannot open, so the nodes alone choose the devices.
ContainerEdits NvidiaPlanner::WholeEdits(std::span<const Device* const> devices) const {
  ContainerEdits edits = NodeEdits(devices);
  const Device& any = *devices.front();
  for (int minor = 0; minor < std::ssize(kUvmNodes); ++minor) {
    if (any.attributes.Has(kUvmMajor)) {
      edits.nodes.push_back(MadeNode(kUvmNodes[minor], any.attributes.Number(kUvmMajor), minor));
    } else {
      edits.AddNode(kUvmNodes[minor]);
    }
  }
  edits.mounts = any.driver_files;
  edits.library_directories = {kLibraryDirectory};
  // NVIDIA's images say "all", on which its runtime would add every card.
  edits.guards["NVIDIA_VISIBLE_DEVICES"] = "void";
  return edits;
}

absl::StatusOr<ContainerEdits> NvidiaPlanner::SliceEdits(const Device& device,
                                                         const Slice& slice) const {
  ContainerEdits edits = WholeEdits(std::array{&device});
  if (slice.partition.empty()) {
    if (!IsInMigMode(device)) return edits;
    return absl::FailedPreconditionError(device.id.str() + " has since been put in MIG mode");
  }
  const auto instance = device.partitions.find(slice.partition);
  if (instance == device.partitions.end() || !instance->second.Has(kCapabilityMajor)) {
    return absl::UnavailableError(absl::StrCat("the driver lists no device nodes for ",
                                               slice.partition, " of ", device.id.str()));
  }
  for (const char* key : {kGpuInstanceMinor, kComputeInstanceMinor}) {
    const int64_t minor = instance->second.Number(key);
    edits.nodes.push_back(MadeNode(absl::StrCat("/dev/nvidia-caps/nvidia-cap", minor),
                                   instance->second.Number(kCapabilityMajor), minor));
  }
  return edits;
}

}  // namespace accelslice::nvidia
