#include "backends/hip/planner.h"

#include <algorithm>
#include <array>

#include "backends/hip/core_steps.h"
#include "backends/hip/names.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

// KFD's link weights. A path over PCIe carries a penalty, because its weight can be below that of
// a much faster XGMI link.
constexpr int kSameCardCost = 13;
constexpr int kPciePenalty = 100;
constexpr int kSameSocketCost = kPciePenalty + 40;
constexpr int kCrossSocketCost = kPciePenalty + 72;

absl::StatusOr<CoreStepPool> PoolOf(const Tenancy& tenancy) {
  const Device& device = *tenancy.device;
  CoreStepPool pool(device.cores, static_cast<int>(device.attributes.Number(kCusPerStep, 1)));
  for (const Slice* slice : tenancy.slices) {
    RETURN_IF_ERROR(Annotate(pool.Reserve(slice->attributes.Text(kCus)),
                             absl::StrCat("a slice's CUs do not fit ", device.id.str())));
  }
  return pool;
}

int FreePercent(const CoreStepPool& pool) { return pool.free() * 100 / pool.total(); }

int OneWayCost(const Device& from, const Device& to) {
  const auto peer = from.fabric_peers.find(to.pci_address);
  if (peer != from.fabric_peers.end()) return peer->second;
  return from.numa_node == to.numa_node ? kSameSocketCost : kCrossSocketCost;
}

}  // namespace

absl::StatusOr<Slice> HipPlanner::Plan(const Request& request, const Tenancy& tenancy,
                                       std::span<const Tenancy> /*host*/) const {
  const Device& device = *tenancy.device;
  ASSIGN_OR_RETURN(const CoreStepPool pool, PoolOf(tenancy));
  const Mebibytes memory = ScaledMemory(request, device);
  const int steps = CoreSteps(request, device, pool.total());
  if (memory > FreeMemory(tenancy) || steps > pool.free()) {
    return absl::ResourceExhaustedError(absl::StrCat("only ", FreeGib(tenancy), " GiB and ",
                                                     FreePercent(pool), "% of the cores are free"));
  }
  Slice slice{
      .device = device.id,
      .memory = memory,
      .core_percent = std::max(1, (steps * 100 + pool.total() / 2) / pool.total()),
      .core_enforcement = Enforcement::kRuntime,
  };
  slice.attributes.Set(kCus, FormatRanges(pool.LowestFree(steps)));
  return slice;
}

Capacity HipPlanner::Remaining(const Tenancy& tenancy, std::span<const Tenancy> /*host*/) const {
  const absl::StatusOr<CoreStepPool> pool = PoolOf(tenancy);
  if (!pool.ok()) return {};
  const Capacity free{FreeGib(tenancy), FreePercent(*pool)};
  return free.memory_gib > 0 && free.core_percent > 0 ? free : Capacity();
}

int HipPlanner::LinkCost(const Device& a, const Device& b) const {
  if (a.pci_address == b.pci_address) return kSameCardCost;
  return std::max(OneWayCost(a, b), OneWayCost(b, a));
}

// ROCm skips a GPU whose render node it cannot open, so the nodes alone choose the devices.
ContainerEdits HipPlanner::WholeEdits(std::span<const Device* const> devices) const {
  return NodeEdits(devices);
}

absl::StatusOr<ContainerEdits> HipPlanner::SliceEdits(const Device& device,
                                                      const Slice& slice) const {
  // ROCm ignores a bad mask and gives the whole device, so check it against today's shape.
  RETURN_IF_ERROR(PoolOf({&device, {&slice}}).status());
  ContainerEdits edits = NodeEdits(std::array{&device});
  // The container's only GPU has index 0.
  edits.env["HSA_CU_MASK"] = absl::StrCat("0:", slice.attributes.Text(kCus));
  return edits;
}

}  // namespace accelslice::hip
