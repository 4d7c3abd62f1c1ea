#include "backends/ascend/planner.h"

#include <algorithm>
#include <array>
#include <set>

#include "backends/ascend/models.h"
#include "backends/ascend/names.h"
#include "hal/status.h"

namespace accelslice::ascend {
namespace {

// Each is above the cost of every HCCS link.
constexpr int kSameCardCost = 50;
constexpr int kSameSocketCost = 100;
constexpr int kCrossSocketCost = 140;
// Above all other costs in a group of sixteen, so that none is worth splitting a 910C module for.
constexpr int kOtherModuleCost = 100000;

// What is free on a chip. Memory goes with the AI cores.
struct Room {
  // A request cannot ask for the media units, so it gets its share unless another vNPU has them
  // all.
  Media MediaOnOffer() const { return media_taken ? Media::kNone : Media::kShare; }

  bool Fits(const Template& shape) const {
    return shape.media == MediaOnOffer() && places > 0 && shape.ai_cores <= ai_cores &&
           shape.ai_cpus <= ai_cpus && shape.ai_cores / vgroup_cores <= empty_vgroups;
  }

  Room Less(const Template& shape) const {
    Room rest = *this;
    rest.ai_cores -= shape.ai_cores;
    rest.ai_cpus -= shape.ai_cpus;
    rest.empty_vgroups =
        std::min(empty_vgroups - shape.ai_cores / vgroup_cores, rest.ai_cores / vgroup_cores);
    rest.media_taken |= shape.media == Media::kAll;
    --rest.places;
    return rest;
  }

  // The most AI cores that further vNPUs could have together.
  int UsableCores(std::span<const Template> shapes) const {
    int most = 0;
    for (; !shapes.empty() && most < ai_cores; shapes = shapes.first(shapes.size() - 1)) {
      const Template& shape = shapes.back();
      if (Fits(shape)) most = std::max(most, shape.ai_cores + Less(shape).UsableCores(shapes));
    }
    return most;
  }

  int ai_cores = 0;
  int ai_cpus = 0;
  int places = 0;
  int empty_vgroups = 0;
  int vgroup_cores = 1;
  bool media_taken = false;
};

// The attributes of each vNPU, whoever made it, and of each slice that has none yet.
std::vector<const Attributes*> Occupants(const DeviceUsage& usage) {
  std::vector<const Attributes*> occupants;
  for (const auto& [name, attributes] : usage.device->partitions) occupants.push_back(&attributes);
  for (const Slice* slice : usage.slices) {
    if (!usage.device->partitions.contains(slice->partition))
      occupants.push_back(&slice->attributes);
  }
  return occupants;
}

// An administrator may use a template that the table lacks. A slice without one has the whole chip.
Template ShapeOf(const Attributes& occupant, const Variant& variant) {
  if (const Template* known = variant.FindTemplate(occupant.Text(kTemplate))) return *known;
  return {.ai_cores = static_cast<int>(occupant.Number(kAiCores, variant.ai_cores)),
          .ai_cpus = static_cast<int>(occupant.Number(kAiCpus))};
}

Room RoomOn(const DeviceUsage& usage, const Variant& variant) {
  Room room{.ai_cores = variant.ai_cores,
            .ai_cpus = variant.ai_cpus,
            .places = variant.places,
            .empty_vgroups = variant.ai_cores / variant.vgroup_cores,
            .vgroup_cores = variant.vgroup_cores};
  // Small vNPUs come and go, so those that remain may lie in more vGroups than they need.
  int untaken_vgroups = room.empty_vgroups;
  std::set<int64_t> shared_vgroups;
  for (const Attributes* occupant : Occupants(usage)) {
    const Template shape = ShapeOf(*occupant, variant);
    room = room.Less(shape);
    untaken_vgroups -= shape.ai_cores / variant.vgroup_cores;
    if (shape.ai_cores < variant.vgroup_cores && occupant->Has(kVgroup)) {
      shared_vgroups.insert(occupant->Number(kVgroup));
    }
  }
  room.empty_vgroups = std::max(
      0, std::min(room.empty_vgroups, untaken_vgroups - static_cast<int>(shared_vgroups.size())));
  return room;
}

// The highest, because the driver's automatic ids start from the lowest.
int FreePlace(const DeviceUsage& usage, const Variant& variant) {
  std::set<int64_t> taken;
  for (const Attributes* occupant : Occupants(usage)) taken.insert(occupant->Number(kPlace, -1));
  int place = variant.places - 1;
  while (taken.contains(place)) --place;
  return place;
}

// The size of the smallest template that covers `request`, or else of the chip.
int CoresFor(const Request& request, const Device& device, const Variant& variant) {
  for (const Template& shape : variant.templates) {
    if (variant.MemoryOf(shape.ai_cores) >= request.memory &&
        shape.ai_cores >= CoreSteps(request, device, variant.ai_cores)) {
      return shape.ai_cores;
    }
  }
  return variant.ai_cores;
}

// Of the templates of one size, that with the most AI CPUs which strands no more cores than
// another.
const Template* BestFit(int cores, const Request& request, const Room& room,
                        const Variant& variant) {
  const Template* best = nullptr;
  int most_left = -1;
  for (const Template& shape : variant.templates) {
    if (shape.ai_cores != cores || !room.Fits(shape)) continue;
    if (!request.shape.empty() && shape.name != request.shape) continue;
    const int left = room.Less(shape).UsableCores(variant.templates);
    if (left <= most_left) continue;
    best = &shape;
    most_left = left;
  }
  return best;
}

Slice WholeChip(const Device& device) {
  return {
      .device = device.id,
      .memory = device.memory,
      .core_percent = 100,
      .memory_enforcement = Enforcement::kHardware,
      .core_enforcement = Enforcement::kHardware,
  };
}

Slice VnpuOf(const Template& shape, int place, const Device& device, const Variant& variant) {
  Slice slice = WholeChip(device);
  slice.memory = Mebibytes(device.memory.count() * shape.ai_cores * variant.vnpu_gib /
                           variant.ai_cores / variant.nominal_gib);
  slice.core_percent = 100 * shape.ai_cores / variant.ai_cores;
  slice.partition = PartitionName(place, shape.name);
  slice.attributes.Set(kTemplate, shape.name).Set(kPlace, place);
  return slice;
}

int MostOnEmptyChip(const Template& shape, const Variant& variant) {
  return std::min(
      {variant.places, variant.ai_cores / shape.ai_cores, variant.ai_cpus / shape.ai_cpus});
}

// Of each size the template with the fewest AI CPUs, since only those are sure to fill the chip.
std::vector<const Template*> OfferedTemplates(const Variant& variant, Media media) {
  std::vector<const Template*> offered;
  for (const Template& shape : variant.templates) {
    if (shape.media != media) continue;
    if (!offered.empty() && offered.back()->ai_cores == shape.ai_cores) offered.pop_back();
    offered.push_back(&shape);
  }
  return offered;
}

// vNPUs that are smaller than a vGroup may each be left in one of their own as others end. So each
// books a vGroup, and one beyond the number of vGroups excludes all larger vNPUs instead.
Offers OfferVnpus(const Room& room, const Variant& variant) {
  Offers offers{.counters = {{"ai-cores", std::max(0, room.ai_cores)},
                             {"ai-cpus", std::max(0, room.ai_cpus)},
                             {"places", std::max(0, room.places)},
                             {"vgroups", room.empty_vgroups}}};
  Counters excluders;
  for (const Template* shape : OfferedTemplates(variant, room.MediaOnOffer())) {
    const int vgroups = shape->ai_cores / variant.vgroup_cores;
    for (int index = 0; index < MostOnEmptyChip(*shape, variant); ++index) {
      Offer offer{
          .name = absl::StrCat(shape->name, "-", index),
          .shape = std::string(shape->name),
          .memory = variant.MemoryOf(shape->ai_cores),
          .core_percent = 100 * shape->ai_cores / variant.ai_cores,
          .takes = {{"ai-cores", shape->ai_cores}, {"ai-cpus", shape->ai_cpus}, {"places", 1}}};
      if (vgroups > 0) offer.takes.insert(excluders.begin(), excluders.end());
      if (index < variant.ai_cores / variant.vgroup_cores) {
        offer.takes["vgroups"] = std::max(1, vgroups);
      } else {
        const std::string counter = absl::StrCat("without-small-", index);
        offers.counters[counter] = offer.takes[counter] = variant.places;
        excluders[counter] = 1;
      }
      offers.list.push_back(std::move(offer));
    }
  }
  return offers;
}

// Empty for a chip that is no die of a module.
std::string ModuleOf(const Device* device) { return device->attributes.Text(kModule); }

int OneWayCost(const Device& from, const Device& to) {
  const auto peer = from.fabric_peers.find(to.pci_address);
  if (peer != from.fabric_peers.end()) return peer->second;
  if (from.attributes.Number(kCardId) == to.attributes.Number(kCardId)) return kSameCardCost;
  return from.numa_node == to.numa_node ? kSameSocketCost : kCrossSocketCost;
}

}  // namespace

absl::StatusOr<Slice> AscendPlanner::Plan(const Request& request, const DeviceUsage& usage,
                                          std::span<const DeviceUsage> /*host*/) const {
  const Device& device = *usage.device;
  const Variant* variant = VariantOf(device);
  const int cores = variant == nullptr ? 0 : CoresFor(request, device, *variant);
  if (variant == nullptr || cores == variant->ai_cores) {
    if (Occupants(usage).empty()) return WholeChip(device);
    return absl::ResourceExhaustedError(absl::StrCat("no vNPU template covers ", Describe(request),
                                                     ", and the whole chip is not free"));
  }

  const Room room = RoomOn(usage, *variant);
  // Beside a vNPU that has all the media units only a large template may fit, and that is on offer.
  const Template* shape = nullptr;
  for (int size = cores; shape == nullptr && size < variant->ai_cores; ++size) {
    shape = BestFit(size, request, room, *variant);
  }
  if (shape == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a vNPU of ", Describe(variant->MemoryOf(cores)), " and ", cores,
                     " AI cores does not fit the ", room.ai_cores, " AI cores and ", room.ai_cpus,
                     " AI CPUs that are free",
                     cores / room.vgroup_cores > room.empty_vgroups && cores <= room.ai_cores
                         ? ", which lie in vGroups that are in use"
                         : "",
                     room.media_taken ? "; another vNPU has all the media units" : ""));
  }
  return VnpuOf(*shape, FreePlace(usage, *variant), device, *variant);
}

Capacity AscendPlanner::Remaining(const DeviceUsage& usage,
                                  std::span<const DeviceUsage> /*host*/) const {
  if (Occupants(usage).empty()) return {usage.device->nominal_gib, 100};
  const Variant* variant = VariantOf(*usage.device);
  if (variant == nullptr) return {};
  const int cores = RoomOn(usage, *variant).UsableCores(variant->templates);
  return {variant->vnpu_gib * cores / variant->ai_cores, 100 * cores / variant->ai_cores};
}

int AscendPlanner::LinkCost(const Device& a, const Device& b) const {
  return std::max(OneWayCost(a, b), OneWayCost(b, a)) +
         (ModuleOf(&a) == ModuleOf(&b) ? 0 : kOtherModuleCost);
}

absl::Status AscendPlanner::CheckGroup(std::span<const Device* const> devices) const {
  if (devices.size() < 2) return absl::OkStatus();
  for (const Device* die : devices) {
    if (!die->attributes.Has(kWholeModules) ||
        die->attributes.Text(kDiePolicy) == kIndependentPolicy ||
        std::ranges::count(devices, ModuleOf(die), ModuleOf) > 1) {
      continue;
    }
    return absl::FailedPreconditionError(absl::StrCat(
        "whole modules are required, and ", die->id.str(), " would lack the other die of its own",
        devices.size() % 2 == 0 ? "" : "; ask for one die or for an even number"));
  }
  return absl::OkStatus();
}

ContainerEdits AscendPlanner::WholeEdits(std::span<const Device* const> devices) const {
  ContainerEdits edits = NodeEdits(devices);
  edits.mounts = devices.front()->driver_files;
  // LD_LIBRARY_PATH is left alone: a value would replace the image's, which leads to CANN itself.
  for (const char* libraries : kLibraryDirectories) {
    edits.library_directories.push_back(absl::StrCat(kUsualDirectory, libraries));
  }
  // Ascend Docker Runtime, where it is the default, then adds no chip of its own.
  edits.guards["ASCEND_VISIBLE_DEVICES"] = "void";
  return edits;
}

absl::StatusOr<ContainerEdits> AscendPlanner::SliceEdits(const Device& device,
                                                         const Slice& slice) const {
  ContainerEdits edits = WholeEdits(std::array{&device});
  if (slice.partition.empty()) return edits;
  const auto vnpu = device.partitions.find(slice.partition);
  if (vnpu == device.partitions.end()) {
    return absl::FailedPreconditionError(
        absl::StrCat(device.id.str(), " has no ", slice.partition));
  }
  // The vNPU's node stands in for the chip's, under the name that CANN looks for.
  const std::string chip_node = kChipNode + device.attributes.Text(kPhysicalId);
  const std::string id = vnpu->second.Text(kVnpuId);
  std::erase(edits.nodes, DeviceNode{chip_node, chip_node});
  edits.nodes.push_back({.container_path = kChipNode + id, .host_path = kVnpuNode + id});
  return edits;
}

absl::StatusOr<ContainerEdits> AscendPlanner::CombinedEdits(
    std::span<const DeviceShare> shares) const {
  std::vector<const Device*> chips;
  for (const auto& [device, slice] : shares) {
    if (slice != nullptr && !slice->partition.empty()) {
      return absl::FailedPreconditionError(
          "Huawei's software lets a container with a vNPU use no other vNPU or chip");
    }
    chips.push_back(device);
  }
  RETURN_IF_ERROR(CheckGroup(chips));
  return WholeEdits(chips);
}

std::vector<Shape> AscendPlanner::Shapes(const Device& device) const {
  const Variant* variant = VariantOf(device);
  if (variant == nullptr) return {};
  std::vector<Shape> shapes;
  for (const Template& vnpu : variant->templates) {
    if (vnpu.media != Media::kShare) continue;
    shapes.push_back({std::string(vnpu.name), variant->MemoryOf(vnpu.ai_cores), vnpu.ai_cores,
                      MostOnEmptyChip(vnpu, *variant), Attributes().Set(kAiCpus, vnpu.ai_cpus)});
  }
  std::ranges::sort(shapes, {}, [](const Shape& shape) {
    return std::pair(shape.cores, shape.attributes.Number(kAiCpus));
  });
  return shapes;
}

Offers AscendPlanner::OffersOf(const DeviceUsage& usage,
                               std::span<const DeviceUsage> /*host*/) const {
  const Variant* variant = VariantOf(*usage.device);
  if (variant == nullptr) return {};
  Device without_slices = *usage.device;
  for (const Slice* slice : usage.slices) without_slices.partitions.erase(slice->partition);
  return OfferVnpus(RoomOn({&without_slices}, *variant), *variant);
}

}  // namespace accelslice::ascend
