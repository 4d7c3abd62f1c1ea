#include "backends/intel/planner.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "backends/intel/names.h"
#include "hal/implied_cores.h"
#include "hal/status.h"

namespace accelslice::intel {
namespace {

constexpr int kSameSocketCost = 1;
constexpr int kCrossSocketCost = 2;
constexpr int64_t kQuotaStepMib = 2;
constexpr char kHierarchy[] = "ZE_FLAT_DEVICE_HIERARCHY";
constexpr char kAffinityMask[] = "ZE_AFFINITY_MASK";
// The shape of a share that lies on all tiles evenly.
constexpr char kAllTiles[] = "all-tiles";

bool Splits(const Device& device) { return device.attributes.Has(kSplits); }

absl::Status CheckOpen(const DeviceUsage& usage) {
  if (const auto foreign = usage.ForeignPartitions(); !foreign.empty()) {
    return absl::ResourceExhaustedError(absl::StrCat("it is taken by ", foreign.front()));
  }
  // The driver's SR-IOV support can come or go while slices live.
  for (const Slice* slice : usage.slices) {
    if (slice->partition.empty() == Splits(*usage.device)) {
      return absl::ResourceExhaustedError("it holds slices of a kind that it no longer offers");
    }
  }
  return absl::OkStatus();
}

// Functions.

std::vector<int> SplitCounts(const Device& device) {
  std::vector<int> counts = {1};
  const std::string text = device.attributes.Text(kSplits);
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    if (int count = 0; absl::SimpleAtoi(item, &count) && count > 1) counts.push_back(count);
  }
  return counts;
}

// Of a card that has slices.
int FunctionCount(const DeviceUsage& usage) {
  return std::max(1, static_cast<int>(usage.slices.front()->attributes.Number(kFunctions)));
}

std::set<int> FreeFunctions(const DeviceUsage& usage) {
  std::set<int> free;
  for (int function = 0; function < FunctionCount(usage); ++function) free.insert(function);
  for (const Slice* slice : usage.slices) {
    free.erase(static_cast<int>(slice->attributes.Number(kFunction)));
  }
  return free;
}

// The most functions that each still cover `request`.
int FinestSplit(const Request& request, const Device& device) {
  const std::vector<int> counts = SplitCounts(device);
  const int steps = CoreSteps(request, device, counts.back());
  int finest = 1;
  for (const int count : counts) {
    if (Mebibytes(request.memory.count() * count) <= Mebibytes::FromGib(device.nominal_gib) &&
        steps * count <= counts.back()) {
      finest = count;
    }
  }
  return finest;
}

absl::StatusOr<Slice> PlanFunction(const Request& request, const DeviceUsage& usage) {
  const Device& device = *usage.device;
  const int finest = FinestSplit(request, device);
  if (usage.slices.empty()) {
    const int64_t share = device.attributes.Number(kPoolMib) / finest;
    Slice slice{
        .device = device.id,
        .memory = Mebibytes(share - share % kQuotaStepMib),
        .core_percent = 100 / finest,
        .memory_enforcement = Enforcement::kHardware,
        .core_enforcement = Enforcement::kHardware,
        .partition = SplitName(finest),
    };
    slice.attributes.Set(kFunctions, finest).Set(kFunction, 0);
    if (device.attributes.Has(kManual)) slice.attributes.Set(kManual, 1);
    return slice;
  }
  const int count = FunctionCount(usage);
  const std::set<int> free = FreeFunctions(usage);
  if (count > finest || free.empty() || (count < finest && !request.shape.empty())) {
    const char* fault = count > finest ? "too small" : "too large";
    return absl::ResourceExhaustedError(absl::StrCat(
        "it is split into ", count, " functions, which are ", free.empty() ? "all taken" : fault));
  }
  Slice slice = *usage.slices.front();
  slice.attributes.Set(kFunction, *free.begin());
  return slice;
}

Capacity RemainingFunctions(const DeviceUsage& usage) {
  const int gib = usage.device->nominal_gib;
  if (usage.slices.empty()) return {gib, 100};
  const int count = FunctionCount(usage);
  const int free = static_cast<int>(FreeFunctions(usage).size());
  return {free * (gib / count), free * 100 / count};
}

Offers OfferSplits(const Device& device) {
  std::vector<EqualSplit> splits;
  for (const int count : SplitCounts(device)) {
    if (count > 1) splits.insert(splits.begin(), {SplitName(count), count, 100 / count});
  }
  return OfferFunctions(splits, Mebibytes::FromGib(device.nominal_gib));
}

// Tiles and shares.

std::string TileShape(int tile) { return absl::StrCat("tile-", tile); }

int TileCount(const Device& device) {
  return static_cast<int>(device.attributes.Number(kTiles, 1));
}

// Part of one tile, scaled so that an empty tile has the whole card's figures. A share then costs
// its own size on every tile, or `tiles` times its size on one, and nothing needs rounding.
struct Room {
  static Room Of(const Slice& slice, int64_t times) {
    return {slice.memory.count() * times, slice.core_percent * times};
  }
  bool Holds(const Room& other) const { return mib >= other.mib && percent >= other.percent; }

  int64_t mib = 0;
  int64_t percent = 0;
};

std::vector<Room> FreeRooms(const DeviceUsage& usage) {
  const int tiles = TileCount(*usage.device);
  std::vector<Room> rooms(tiles, {usage.device->memory.count(), 100});
  for (const Slice* slice : usage.slices) {
    const Room cost = Room::Of(*slice, slice->attributes.Has(kTile) ? tiles : 1);
    for (int tile = 0; tile < tiles; ++tile) {
      if (slice->attributes.Number(kTile, tile) != tile) continue;
      rooms[tile].mib -= cost.mib;
      rooms[tile].percent -= cost.percent;
    }
  }
  return rooms;
}

Capacity RemainingShares(const DeviceUsage& usage) {
  const Device& device = *usage.device;
  const int64_t tiles = TileCount(device);
  const Slice least{.memory = ScaledMemory({Mebibytes::FromGib(1)}, device), .core_percent = 1};
  Room free;
  for (const Room& room : FreeRooms(usage)) {
    if (!room.Holds(Room::Of(least, tiles))) continue;
    free.mib += room.mib;
    free.percent += room.percent;
  }
  const auto gib = static_cast<int>(free.mib * device.nominal_gib / device.memory.count() / tiles);
  return gib > 0 ? Capacity{gib, static_cast<int>(free.percent / tiles)} : Capacity();
}

// What the request would be in `room`, at `times` its size: see Room.
std::optional<Slice> ShareIn(const Room& room, int times, const Request& request,
                             const Device& device) {
  const auto gib = static_cast<int>(room.mib * device.nominal_gib / device.memory.count() / times);
  Slice slice{.device = device.id, .memory = ScaledMemory(request, device)};
  // Whoever chooses from the offers counts only the cores that were asked for.
  if (request.core_percent || request.shape.empty()) {
    slice.core_percent = FitCoreSteps(request, CoreSteps(request, device, 100),
                                      static_cast<int>(room.percent / times), gib);
  }
  return room.Holds(Room::Of(slice, times)) ? std::optional(slice) : std::nullopt;
}

// Of the tiles that give it the most cores the fullest, which keeps the others free to be given
// whole.
std::optional<Slice> ShareOnOneTile(std::span<const Room> rooms, const Request& request,
                                    const Device& device) {
  const int tiles = TileCount(device);
  std::optional<Slice> best;
  std::pair<int, int64_t> best_rank;
  for (int tile = 0; tile < tiles; ++tile) {
    if (!request.shape.empty() && request.shape != TileShape(tile)) continue;
    std::optional<Slice> slice = ShareIn(rooms[tile], tiles, request, device);
    if (!slice) continue;
    const std::pair rank(slice->core_percent, -rooms[tile].mib);
    if (best && rank <= best_rank) continue;
    slice->attributes.Set(kTile, tile);
    // The runtime keeps a workload on its tile, which is a limit only if the tile is all its own.
    const Room cost = Room::Of(*slice, tiles);
    if (cost.mib + tiles > device.memory.count()) slice->memory_enforcement = Enforcement::kRuntime;
    if (cost.percent + tiles > 100) slice->core_enforcement = Enforcement::kRuntime;
    best = std::move(slice);
    best_rank = rank;
  }
  return best;
}

absl::StatusOr<Slice> PlanShare(const Request& request, const DeviceUsage& usage) {
  const Device& device = *usage.device;
  const std::vector<Room> rooms = FreeRooms(usage);
  const int tiles = TileCount(device);
  if (tiles > 1) {
    if (const auto slice = ShareOnOneTile(rooms, request, device)) return *slice;
  }
  const Room on_every_tile = {std::ranges::min(rooms, {}, &Room::mib).mib,
                              std::ranges::min(rooms, {}, &Room::percent).percent};
  if (request.shape.empty() || request.shape == kAllTiles) {
    if (const auto slice = ShareIn(on_every_tile, 1, request, device)) return *slice;
  }
  const Capacity free = RemainingShares(usage);
  return absl::ResourceExhaustedError(absl::StrCat("only ", free.memory_gib, " GiB and ",
                                                   free.core_percent, "% of the cores are free",
                                                   tiles > 1 ? ", over all its tiles" : ""));
}

// Shares on single tiles and shares on all of them would leave room that no sum describes, so a
// card holds one kind at a time.
Offers OfferShares(const Device& device) {
  const Offer card{.shape = kAllTiles,
                   .memory = Mebibytes::FromGib(device.nominal_gib),
                   .core_percent = 100,
                   .free_form = Offer::FreeForm()};
  Offers offers{.list = {card}};
  const int tiles = TileCount(device);
  for (int tile = 0; tiles > 1 && tile < tiles; ++tile) {
    const std::string name = TileShape(tile);
    offers.counters[name] = 1;
    offers.list.push_back({name, name, Mebibytes(card.memory.count() / tiles), 100 / tiles,
                           card.free_form, Counters{{name, 1}}});
  }
  return offers;
}

// Containers.

// oneCCL needs the links that udev makes in /dev/dri/by-path. Once there is any, Intel's runtime
// uses only the GPUs that have one.
void AddNodes(absl::string_view address, const std::vector<std::string>& nodes,
              ContainerEdits& edits) {
  for (const std::string& node : nodes) {
    edits.AddNode(node);
    const absl::string_view name = absl::StripPrefix(node, "/dev/dri/");
    const char* kind = absl::StartsWith(name, "card") ? "card" : "render";
    edits.links[absl::StrCat("/dev/dri/by-path/pci-", address, "-", kind)] =
        absl::StrCat("../", name);
  }
}

absl::StatusOr<ContainerEdits> FunctionEdits(const Device& device, const Slice& slice) {
  const int64_t function = slice.attributes.Number(kFunction);
  const auto split = device.partitions.find(slice.partition);
  const std::string nodes =
      split == device.partitions.end() ? "" : split->second.Text(NodesKey(function));
  if (nodes.empty()) {
    return absl::UnavailableError(absl::StrCat("function ", function, " of ", slice.partition,
                                               " on ", device.id.str(), " has no render node"));
  }
  ContainerEdits edits;
  AddNodes(split->second.Text(AddressKey(function)), absl::StrSplit(nodes, ','), edits);
  return edits;
}

bool IsOnOneTile(const DeviceShare& share) {
  return share.slice != nullptr && share.slice->attributes.Has(kTile);
}

bool IsSpread(const DeviceShare& share) {
  return share.slice != nullptr && share.slice->partition.empty() && !IsOnOneTile(share) &&
         TileCount(*share.device) > 1;
}

// Counts the container's own cards and functions as the runtime does: the integrated ones last, and
// otherwise by address. A flat hierarchy numbers their tiles right through.
std::string AffinityMask(std::span<const DeviceShare> shares, bool flat) {
  struct Gpu {
    int tiles = 1;
    std::set<int64_t> granted;
  };
  std::map<std::tuple<bool, PciAddress, int64_t>, Gpu> gpus;
  for (const auto& [device, slice] : shares) {
    const Attributes place = slice != nullptr ? slice->attributes : Attributes();
    Gpu& gpu = gpus[{device->integrated, device->pci_address, place.Number(kFunction)}];
    gpu.tiles = place.Has(kFunction) ? 1 : TileCount(*device);
    for (int tile = 0; tile < gpu.tiles; ++tile) gpu.granted.insert(place.Number(kTile, tile));
  }
  std::vector<std::string> items;
  int index = 0;
  for (const auto& [order, gpu] : gpus) {
    if (!flat && std::ssize(gpu.granted) == gpu.tiles) {
      items.push_back(absl::StrCat(index));
    } else {
      for (const int64_t tile : gpu.granted) {
        items.push_back(flat ? absl::StrCat(index + tile) : absl::StrCat(index, ".", tile));
      }
    }
    index += flat ? gpu.tiles : 1;
  }
  return absl::StrJoin(items, ",");
}

}  // namespace

absl::StatusOr<Slice> IntelPlanner::Plan(const Request& request, const DeviceUsage& usage,
                                         std::span<const DeviceUsage> /*host*/) const {
  RETURN_IF_ERROR(CheckOpen(usage));
  return Splits(*usage.device) ? PlanFunction(request, usage) : PlanShare(request, usage);
}

Capacity IntelPlanner::Remaining(const DeviceUsage& usage,
                                 std::span<const DeviceUsage> /*host*/) const {
  if (!CheckOpen(usage).ok()) return {};
  return Splits(*usage.device) ? RemainingFunctions(usage) : RemainingShares(usage);
}

int IntelPlanner::LinkCost(const Device& a, const Device& b) const {
  return a.numa_node == b.numa_node ? kSameSocketCost : kCrossSocketCost;
}

// Intel's variables only choose among the nodes that a container has, so they are left to its
// owner.
ContainerEdits IntelPlanner::WholeEdits(std::span<const Device* const> devices) const {
  ContainerEdits edits;
  for (const Device* device : devices) {
    AddNodes(device->pci_address.ToString(), device->device_nodes, edits);
  }
  return edits;
}

absl::StatusOr<ContainerEdits> IntelPlanner::SliceEdits(const Device& device,
                                                        const Slice& slice) const {
  if (!slice.partition.empty()) return FunctionEdits(device, slice);
  ContainerEdits edits;
  AddNodes(device.pci_address.ToString(), device.device_nodes, edits);
  if (slice.attributes.Has(kTile)) {
    const int64_t tile = slice.attributes.Number(kTile);
    if (tile >= TileCount(device)) {
      return absl::FailedPreconditionError(absl::StrCat(device.id.str(), " has no tile ", tile));
    }
    // The mask's meaning depends on the hierarchy, and it counts only the container's own tiles.
    edits.env = {{kHierarchy, "FLAT"}, {kAffinityMask, absl::StrCat(tile)}};
  } else if (TileCount(device) > 1) {
    // The card is then one device, over whose tiles the runtime spreads memory and work.
    edits.env = {{kHierarchy, "COMPOSITE"}};
  }
  return edits;
}

absl::StatusOr<ContainerEdits> IntelPlanner::CombinedEdits(
    std::span<const DeviceShare> shares) const {
  ASSIGN_OR_RETURN(ContainerEdits edits, MergedEdits(*this, shares));
  const bool flat = std::ranges::none_of(shares, IsSpread);
  if (!flat) edits.env[kHierarchy] = "COMPOSITE";
  if (std::ranges::any_of(shares, IsOnOneTile))
    edits.env[kAffinityMask] = AffinityMask(shares, flat);
  return edits;
}

std::string IntelPlanner::MeasuredPartition(const Slice& slice) const {
  if (slice.partition.empty()) return "";
  return FunctionName(slice.partition, slice.attributes.Number(kFunction));
}

Offers IntelPlanner::OffersOf(const DeviceUsage& usage,
                              std::span<const DeviceUsage> /*host*/) const {
  if (!CheckOpen(usage).ok()) return {};
  return Splits(*usage.device) ? OfferSplits(*usage.device) : OfferShares(*usage.device);
}

}  // namespace accelslice::intel
