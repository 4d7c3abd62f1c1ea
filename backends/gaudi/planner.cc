#include "backends/gaudi/planner.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/str_join.h"
#include "backends/gaudi/names.h"

namespace accelslice::gaudi {
namespace {

struct Group {
  int modules;
  int cost;
};

// Intel recommends aligned pairs and fours. A pair is so much cheaper than the rest that a one-card
// job always takes a card whose partner is gone before it breaks up another pair.
constexpr Group kAlignedGroups[] = {{2, 1}, {4, 10}};
constexpr int kUnalignedCost = 11;
constexpr int kCrossSocketCost = 12;

}  // namespace

absl::StatusOr<Slice> GaudiPlanner::Plan(const Request& /*request*/, const DeviceUsage& usage,
                                         std::span<const DeviceUsage> /*host*/) const {
  if (!usage.slices.empty()) {
    return absl::ResourceExhaustedError("a Gaudi card admits one process, and this one is taken");
  }
  return Slice{
      .device = usage.device->id,
      .memory = usage.device->memory,
      .core_percent = 100,
      .memory_enforcement = Enforcement::kHardware,
      .core_enforcement = Enforcement::kHardware,
  };
}

Capacity GaudiPlanner::Remaining(const DeviceUsage& usage,
                                 std::span<const DeviceUsage> /*host*/) const {
  return usage.slices.empty() ? Capacity{usage.device->nominal_gib, 100} : Capacity();
}

int GaudiPlanner::LinkCost(const Device& a, const Device& b) const {
  if (!a.attributes.Has(kModule) || !b.attributes.Has(kModule)) {
    return a.numa_node == b.numa_node ? kUnalignedCost : kCrossSocketCost;
  }
  for (const auto& [modules, cost] : kAlignedGroups) {
    if (a.attributes.Number(kModule) / modules == b.attributes.Number(kModule) / modules) {
      return cost;
    }
  }
  return kUnalignedCost;
}

// The modules of a baseboard are fully meshed through their own ports.
bool GaudiPlanner::AreLinked(const Device& a, const Device& b) const {
  return a.attributes.Has(kModule) && b.attributes.Has(kModule);
}

ContainerEdits GaudiPlanner::WholeEdits(std::span<const Device* const> devices) const {
  ContainerEdits edits = NodeEdits(devices);
  std::set<int64_t> numbers;
  std::set<int64_t> modules;
  for (const Device* device : devices) {
    const Attributes& attributes = device->attributes;
    numbers.insert(attributes.Number(kNumber));
    if (attributes.Has(kModule)) modules.insert(attributes.Number(kModule));
    if (attributes.Has(kGaudinet)) edits.AddMount(attributes.Text(kGaudinet));
    if (attributes.Has(kHook)) {
      edits.hooks = {{"createRuntime", attributes.Text(kHook), {kHookName, "createRuntime"}}};
    }
  }
  // Intel's images set this to "all", for which its runtime and its hook would add every card.
  edits.guards["HABANA_VISIBLE_DEVICES"] = absl::StrJoin(numbers, ",");
  edits.env["HL_VISIBLE_DEVICES"] = absl::StrJoin(
      numbers, ",", [](std::string* out, int64_t n) { absl::StrAppend(out, kComputeNode, n); });
  // Intel's runtime refuses a container whose modules and devices are not the same cards.
  if (modules.size() == devices.size()) {
    edits.env["HABANA_VISIBLE_MODULES"] = absl::StrJoin(modules, ",");
  }
  return edits;
}

absl::StatusOr<ContainerEdits> GaudiPlanner::SliceEdits(const Device& device,
                                                        const Slice& /*slice*/) const {
  return WholeEdits(std::array{&device});
}

absl::StatusOr<ContainerEdits> GaudiPlanner::CombinedEdits(
    std::span<const DeviceShare> shares) const {
  std::vector<const Device*> devices(shares.size());
  std::ranges::transform(shares, devices.begin(), &DeviceShare::device);
  return WholeEdits(devices);
}

std::string GaudiPlanner::MeasuredPartition(const Slice& /*slice*/) const { return kWholeCard; }

Offers GaudiPlanner::OffersOf(const DeviceUsage& usage,
                              std::span<const DeviceUsage> /*host*/) const {
  const Offer card{.memory = Mebibytes::FromGib(usage.device->nominal_gib), .core_percent = 100};
  return {.list = {card}};
}

}  // namespace accelslice::gaudi
