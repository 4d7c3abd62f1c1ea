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
Places PlacesOf(const Attributes& occupant) {
  return PlacesAt(occupant.Number(kStart), occupant.Number(kSize));
}

Places TakenPlaces(const DeviceUsage& usage) {
  Places taken = 0;
  for (const auto& [name, partition] : usage.device->partitions) taken |= PlacesOf(partition);
  for (const Slice* slice : usage.slices) taken |= PlacesOf(slice->attributes);
  return taken;
}

// That of the one instance which `shape` names, if it is free.
std::optional<int> NamedStart(const MigProfile& profile, const std::string& shape, Places taken) {
  for (const int start : profile.starts) {
    if (profile.PartitionAt(start) == shape && (PlacesAt(start, profile.size) & taken) == 0)
      return start;
  }
  return std::nullopt;
}

absl::StatusOr<Slice> PlanInstance(const Request& request, const DeviceUsage& usage) {
  const Device& device = *usage.device;
  const MigLayout layout = MigLayout::Parse(device.attributes.Text(kMigProfiles));
  if (layout.empty()) return absl::FailedPreconditionError("NVML gives no MIG profile for it");
  const MigProfile& profile = layout.SmallestCover(request, device);
  const Places taken = TakenPlaces(usage);
  const std::optional<int> start = request.shape.empty()
                                       ? layout.BestStart(profile, taken)
                                       : NamedStart(profile, request.shape, taken);
  if (!start) {
    return absl::ResourceExhaustedError(absl::StrCat(request.shape.empty() ? "every" : "the chosen",
                                                     " place for a MIG instance of ", profile.name,
                                                     " is taken"));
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

// A request's cores are rounded down to sevenths, so a profile may go by its share of the memory
// where that rounds down to its cores. Four quarters then fill a card.
int NominalCores(const MigProfile& profile, const MigProfile& whole) {
  return std::clamp(100 * profile.size / whole.size,
                    (100 * profile.core_slices + whole.core_slices - 1) / whole.core_slices,
                    (100 * (profile.core_slices + 1) - 1) / whole.core_slices);
}

Offers OfferInstances(const DeviceUsage& usage) {
  const Device& device = *usage.device;
  const MigLayout layout = MigLayout::Parse(device.attributes.Text(kMigProfiles));
  Places foreign = 0;
  for (const std::string& name : usage.ForeignPartitions()) {
    foreign |= PlacesOf(device.partitions.at(name));
  }
  Offers offers;
  for (const MigProfile& profile : layout.profiles()) {
    if (&profile == &layout.whole()) continue;
    // In the order in which Plan would fill the card with them.
    Places listed = 0;
    while (const std::optional<int> start = layout.BestStart(profile, listed)) {
      if (PlacesAt(*start, profile.size) == ~Places()) break;
      Offer offer{.name = absl::StrCat(profile.name, "-at-", *start),
                  .shape = profile.PartitionAt(*start),
                  .memory = Mebibytes(Mebibytes::FromGib(device.nominal_gib).count() *
                                      profile.size / layout.whole().size),
                  .core_percent = NominalCores(profile, layout.whole())};
      for (int place = *start; place < *start + profile.size; ++place) {
        const std::string counter = absl::StrCat("place-", place);
        offers.counters[counter] = (foreign & PlacesAt(place, 1)) == 0 ? 1 : 0;
        offer.takes[counter] = 1;
      }
      offers.list.push_back(std::move(offer));
      listed |= PlacesAt(*start, profile.size);
    }
  }
  return offers;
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

absl::StatusOr<ContainerEdits> NvidiaPlanner::CombinedEdits(
    std::span<const DeviceShare> shares) const {
  const auto instances = std::ranges::count_if(
      shares, [](const DeviceShare& share) { return IsInMigMode(*share.device); });
  if (instances > 0 && instances < std::ssize(shares)) {
    return absl::FailedPreconditionError(
        "CUDA hides a card that is not in MIG mode from a container that has a MIG instance");
  }
  return MergedEdits(*this, shares);
}

Offers NvidiaPlanner::OffersOf(const DeviceUsage& usage,
                               std::span<const DeviceUsage> /*host*/) const {
  if (IsInMigMode(*usage.device)) return OfferInstances(usage);
  const Offer card{.memory = Mebibytes::FromGib(usage.device->nominal_gib),
                   .core_percent = 100,
                   .free_form = Offer::FreeForm()};
  return {.list = {card}};
}

}  // namespace accelslice::nvidia
