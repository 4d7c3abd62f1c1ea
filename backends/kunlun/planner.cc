#include "backends/kunlun/planner.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_split.h"
#include "backends/kunlun/models.h"
#include "backends/kunlun/names.h"

namespace accelslice::kunlun {
namespace {

// The driver's devices on one host, cards and their functions together.
constexpr int64_t kHostHandles = 32;
constexpr int kSameSocketCost = 50;
constexpr int kCrossSocketCost = 60;

// The functions that a card has, or will have once its slices are partitioned.
int64_t FunctionCount(const DeviceUsage& usage) {
  int64_t count = 0;
  for (const auto& [name, partition] : usage.device->partitions) {
    count = std::max(count, partition.Number(kFunctions));
  }
  for (const Slice* slice : usage.slices) {
    count = std::max(count, slice->attributes.Number(kFunctions));
  }
  return count;
}

int64_t FreeHandles(std::span<const DeviceUsage> host) {
  int64_t free = kHostHandles;
  for (const DeviceUsage& usage : host) free -= 1 + FunctionCount(usage);
  return std::max<int64_t>(free, 0);
}

// The most functions that each card of `host` can count on, whatever the others do within theirs.
// Every card gets its coarsest split before any gets a finer one, and keeps what it has now.
std::vector<int64_t> DivideHandles(std::span<const DeviceUsage> host) {
  std::vector<int64_t> allowed(host.size());
  std::ranges::transform(host, allowed.begin(), FunctionCount);
  int64_t free = FreeHandles(host);
  for (const bool finest : {false, true}) {
    for (size_t card = 0; card < host.size(); ++card) {
      const Device& device = *host[card].device;
      const std::span<const Split> splits = ChipOf(device).splits;
      if (splits.empty() || !device.unsliceable.empty() || device.form == Form::kWhole) continue;
      const int64_t more = (finest ? splits.front() : splits.back()).functions - allowed[card];
      if (more <= 0 || more > free) continue;
      allowed[card] += more;
      free -= more;
    }
  }
  return allowed;
}

int CorePercent(const Split& split, const Device& device) {
  return 100 * split.clusters_each / device.cores;
}

// The smallest functions first. Empty if only the whole card covers the request.
std::span<const Split> CoveringSplits(const Request& request, const Device& device) {
  const std::span<const Split> splits = ChipOf(device).splits;
  const auto covers = [&](const Split& split) {
    const bool memory_fits =
        request.memory.count() * split.functions <= Mebibytes::FromGib(device.nominal_gib).count();
    // Half an R200 has three of its eight clusters, so cores count only where they are asked for.
    const bool cores_fit =
        !request.core_percent || CoreSteps(request, device, device.cores) <= split.clusters_each;
    return memory_fits && cores_fit;
  };
  return {std::ranges::find_if(splits, covers), splits.end()};
}

// The indices that no slice holds. None if a slice needs the card in another form.
std::vector<int> FreeFunctions(const DeviceUsage& usage, const Split& split) {
  std::vector<int> free;
  free.reserve(split.functions);
  for (int index = 0; index < split.functions; ++index) free.push_back(index);
  for (const Slice* slice : usage.slices) {
    if (slice->partition != PartitionName(split.functions)) return {};
    std::erase(free, slice->attributes.Number(kFunction));
  }
  return free;
}

absl::Status NoRoom(const DeviceUsage& usage, absl::string_view wanted) {
  const int64_t functions = FunctionCount(usage);
  if (functions == 0) return absl::ResourceExhaustedError("one slice has all of it");
  return absl::ResourceExhaustedError(absl::StrCat("the request needs ", wanted,
                                                   ", and it is split into ", functions, " with ",
                                                   usage.slices.size(), " in use"));
}

void AddHostSoftware(const Device& device, ContainerEdits& edits) {
  const std::string mounts = device.attributes.Text(kMounts);
  for (const absl::string_view path : absl::StrSplit(mounts, ':', absl::SkipEmpty())) {
    edits.AddMount(path);
  }
  // The vendor's images say "all", on which its runtime would add every card.
  edits.guards["CXPU_VISIBLE_DEVICES"] = "void";
}

}  // namespace

absl::StatusOr<Slice> KunlunPlanner::Plan(const Request& request, const DeviceUsage& usage,
                                          std::span<const DeviceUsage> host) const {
  const Device& device = *usage.device;
  if (!usage.ForeignPartitions().empty()) {
    return absl::ResourceExhaustedError("an administrator has split it");
  }
  Slice slice{
      .device = device.id,
      .memory = device.memory,
      .core_percent = 100,
      .memory_enforcement = Enforcement::kHardware,
      .core_enforcement = Enforcement::kHardware,
  };
  const std::span<const Split> covering = CoveringSplits(request, device);
  if (covering.empty()) {
    if (!usage.slices.empty()) return NoRoom(usage, "the whole card");
    return slice;
  }

  // The card offers the memory of larger functions too, so one of those must do for a small
  // request.
  const auto split = std::ranges::find_if(covering, [&](const Split& each) {
    if (!request.shape.empty() && request.shape != PartitionName(each.functions)) return false;
    return usage.slices.empty() ? FreeHandles(host) >= each.functions
                                : !FreeFunctions(usage, each).empty();
  });
  if (split == covering.end()) {
    if (!usage.slices.empty())
      return NoRoom(usage, absl::StrCat("1/", covering.front().functions, " of a card"));
    return absl::ResourceExhaustedError(
        absl::StrCat("splitting it takes ", covering.back().functions, " of the driver's ",
                     kHostHandles, " device handles, and ", FreeHandles(host), " are free"));
  }
  // The driver divides memory in units of 8 MiB.
  slice.memory = Mebibytes(device.memory.count() / split->functions / 8 * 8);
  slice.core_percent = CorePercent(*split, device);
  slice.partition = PartitionName(split->functions);
  slice.attributes.Set(kFunctions, split->functions)
      .Set(kFunction, FreeFunctions(usage, *split).front());
  return slice;
}

Capacity KunlunPlanner::Remaining(const DeviceUsage& usage,
                                  std::span<const DeviceUsage> host) const {
  const Device& device = *usage.device;
  if (!usage.ForeignPartitions().empty()) return {};
  for (const Split& split : ChipOf(device).splits) {
    if (usage.slices.empty()) {
      // An idle card that cannot be split offers nothing, or it would draw small requests.
      if (FreeHandles(host) >= split.functions) return {device.nominal_gib, 100};
    } else if (const int free = static_cast<int>(FreeFunctions(usage, split).size()); free > 0) {
      return {free * (device.nominal_gib / split.functions), free * CorePercent(split, device)};
    }
  }
  return {};
}

int KunlunPlanner::LinkCost(const Device& a, const Device& b) const {
  if (a.fabric_peers.contains(b.pci_address) && b.fabric_peers.contains(a.pci_address)) {
    return std::max(a.fabric_peers.at(b.pci_address), b.fabric_peers.at(a.pci_address));
  }
  return a.numa_node == b.numa_node ? kSameSocketCost : kCrossSocketCost;
}

ContainerEdits KunlunPlanner::WholeEdits(std::span<const Device* const> devices) const {
  ContainerEdits edits = NodeEdits(devices);
  for (const Device* device : devices) AddHostSoftware(*device, edits);
  return edits;
}

absl::StatusOr<ContainerEdits> KunlunPlanner::SliceEdits(const Device& device,
                                                         const Slice& slice) const {
  if (slice.partition.empty()) {
    if (device.partitions.empty()) return WholeEdits(std::array{&device});
    return absl::FailedPreconditionError(
        absl::StrCat("the slice is all of ", device.id.str(), ", which has since been split"));
  }
  const int64_t function = slice.attributes.Number(kFunction, -1);
  const auto partition = device.partitions.find(slice.partition);
  if (partition == device.partitions.end() || !partition->second.Has(NodeKey(function))) {
    return absl::UnavailableError(absl::StrCat("function ", function, " of ", slice.partition,
                                               " on ", device.id.str(), " has no device node"));
  }
  ContainerEdits edits;
  edits.AddNode(partition->second.Text(NodeKey(function)));
  edits.AddNode(kControlNode);
  AddHostSoftware(device, edits);
  return edits;
}

// Each function is a device of its own to the runtime.
absl::StatusOr<ContainerEdits> KunlunPlanner::CombinedEdits(
    std::span<const DeviceShare> shares) const {
  return MergedEdits(*this, shares);
}

std::string KunlunPlanner::MeasuredPartition(const Slice& slice) const {
  return MeasuredName(slice.attributes.Number(kFunctions), slice.attributes.Number(kFunction));
}

Offers KunlunPlanner::OffersOf(const DeviceUsage& usage, std::span<const DeviceUsage> host) const {
  const Device& device = *usage.device;
  if (!usage.ForeignPartitions().empty()) return {};
  const auto card = std::ranges::find(host, &device, &DeviceUsage::device);
  const int64_t allowed = DivideHandles(host).at(card - host.begin());
  std::vector<EqualSplit> splits;
  for (const Split& split : ChipOf(device).splits) {
    if (split.functions > allowed) continue;
    splits.push_back({PartitionName(split.functions), split.functions, CorePercent(split, device)});
  }
  return OfferFunctions(splits, Mebibytes::FromGib(device.nominal_gib));
}

}  // namespace accelslice::kunlun
