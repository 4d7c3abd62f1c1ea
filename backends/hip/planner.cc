#include "backends/hip/planner.h"

#include <algorithm>
#include <array>
#include <climits>
#include <list>
#include <set>
#include <vector>

#include "backends/hip/core_steps.h"
#include "backends/hip/names.h"
#include "backends/hip/vdcu.h"
#include "hal/implied_cores.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

// KFD's link weights. A path over PCIe carries a penalty, because its weight can be below that of
// a much faster XGMI link.
constexpr int kSameCardCost = 13;
constexpr int kPciePenalty = 100;
constexpr int kSameSocketCost = kPciePenalty + 40;
constexpr int kCrossSocketCost = kPciePenalty + 72;

// By default a queue of an MI300X keeps up to an eighth of the card as scratch, and one of any
// other chip 140 MiB.
constexpr int kKeptScratchFraction = 8;
constexpr int64_t kLeastKeptScratchMib = 140;

bool IsUnmasked(const Slice* slice) {
  return slice->attributes.Has(kSharedCores) && !slice->attributes.Has(kCus);
}

// A slice that was granted CUs of its own keeps them, so its device goes on giving masks.
bool SharesCores(const DeviceUsage& usage) {
  return usage.device->attributes.Has(kSharedCores) &&
         std::ranges::all_of(
             usage.slices, [](const Slice* slice) { return slice->attributes.Has(kSharedCores); });
}

absl::StatusOr<CoreStepPool> PoolOf(const DeviceUsage& usage) {
  const Device& device = *usage.device;
  CoreStepPool pool(device.cores, static_cast<int>(device.attributes.Number(kCusPerStep, 1)));
  for (const Slice* slice : usage.slices) {
    if (IsUnmasked(slice)) continue;
    const absl::Status status = pool.Reserve(slice->attributes.Text(kCus));
    if (!status.ok()) return Annotate(status, "a slice's CUs do not fit " + device.id.str());
  }
  return pool;
}

// A device's slices with their reserves, and its administrator's vDCUs as if they were slices too.
class Occupants {
 public:
  explicit Occupants(const DeviceUsage& granted) : all_(granted) {
    for (const Slice*& slice : all_.slices) {
      const Mebibytes reserve(slice->attributes.Number(kReserveMib));
      if (reserve <= Mebibytes()) continue;
      derived_.emplace_back(*slice).memory += std::min(reserve, granted.device->memory);
      slice = &derived_.back();
    }
    for (const std::string& name : granted.ForeignPartitions()) {
      const Attributes& vdcu = granted.device->partitions.at(name);
      derived_.push_back({.memory = Mebibytes(vdcu.Number(kMemoryMib)), .attributes = vdcu});
      all_.slices.push_back(&derived_.back());
    }
  }
  Occupants(const Occupants&) = delete;
  Occupants& operator=(const Occupants&) = delete;

  const DeviceUsage& all() const { return all_; }

 private:
  std::list<Slice> derived_;
  DeviceUsage all_;
};

// Why the device takes no further slice of any size.
absl::Status CheckOpen(const DeviceUsage& usage) {
  if (IsDcu(*usage.device) && std::ssize(usage.slices) >= kMaxVdcusPerCard) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a DCU holds at most ", kMaxVdcusPerCard, " vDCUs"));
  }
  if (const int64_t most = usage.device->attributes.Number(kMaxSlices, INT_MAX);
      std::ssize(usage.slices) >= most) {
    return absl::ResourceExhaustedError(absl::StrCat("it holds its maxSlices of ", most));
  }
  if (!SharesCores(usage) && std::ranges::any_of(usage.slices, IsUnmasked)) {
    return absl::ResourceExhaustedError("a slice from `cores: shared` still runs on all its CUs");
  }
  return absl::OkStatus();
}

int LowestFreePipe(const DeviceUsage& usage) {
  std::set<int64_t> used;
  for (const Slice* slice : usage.slices) used.insert(slice->attributes.Number(kPipe));
  int pipe = 0;
  while (used.contains(pipe)) ++pipe;
  return pipe;
}

// ROCm takes scratch memory by no call that the limiter sees, and sizes it for the whole chip.
void AllowForScratch(const Device& device, Slice& slice) {
  if (const int64_t usual = device.attributes.Number(kKeptScratchMib); usual > 0) {
    const int64_t share = slice.memory.count() / kKeptScratchFraction;
    slice.attributes.Set(kKeptScratchMib, std::min(usual, std::max(share, kLeastKeptScratchMib)));
  }
  const int64_t reserve = std::min(device.attributes.Number(kReserveMib), slice.memory.count() / 2);
  if (reserve <= 0) return;
  slice.memory = slice.memory - Mebibytes(reserve);
  slice.attributes.Set(kReserveMib, reserve);
}

int FreePercent(const CoreStepPool& pool) { return pool.free() * 100 / pool.total(); }

absl::StatusOr<std::string> VdcuFile(const Device& device, const Slice& slice) {
  std::vector<int> cus;
  if (!IsUnmasked(&slice)) {
    ASSIGN_OR_RETURN(cus, ParseRanges(slice.attributes.Text(kCus), kMaxVdcuCus));
  }
  const int pipe = static_cast<int>(slice.attributes.Number(kPipe, -1));
  if (pipe < 0) return absl::DataLossError("a slice of " + device.id.str() + " has no pipe");
  return FormatVdcu(device.pci_address, {cus, slice.memory, pipe});
}

int OneWayCost(const Device& from, const Device& to) {
  const auto peer = from.fabric_peers.find(to.pci_address);
  if (peer != from.fabric_peers.end()) return peer->second;
  return from.numa_node == to.numa_node ? kSameSocketCost : kCrossSocketCost;
}

}  // namespace

absl::StatusOr<Slice> HipPlanner::Plan(const Request& request, const DeviceUsage& usage,
                                       std::span<const DeviceUsage> /*host*/) const {
  const Device& device = *usage.device;
  const Occupants occupants(usage);
  const DeviceUsage& all = occupants.all();
  RETURN_IF_ERROR(CheckOpen(all));
  ASSIGN_OR_RETURN(const CoreStepPool pool, PoolOf(all));
  Slice slice{.device = device.id, .memory = ScaledMemory(request, device)};
  const bool shared = SharesCores(all);
  const int steps = shared && !request.core_percent
                        ? 0
                        : FitCoreSteps(request, CoreSteps(request, device, pool.total()),
                                       pool.free(), FreeGib(all));
  if (slice.memory > FreeMemory(all) || steps > pool.free()) {
    return absl::ResourceExhaustedError(absl::StrCat("only ", FreeGib(all), " GiB and ",
                                                     FreePercent(pool), "% of the cores are free"));
  }
  if (shared) slice.attributes.Set(kSharedCores, 1);
  if (steps > 0) {
    slice.core_percent = std::max(1, (steps * 100 + pool.total() / 2) / pool.total());
    slice.core_enforcement = Enforcement::kRuntime;
    slice.attributes.Set(kCus, FormatRanges(pool.LowestFree(steps)));
    if (device.attributes.Has(kCountsAllCus)) slice.attributes.Set(kCountsAllCus, 1);
  }
  if (IsDcu(device)) {
    slice.memory_enforcement = Enforcement::kRuntime;
    slice.attributes.Set(kPipe, LowestFreePipe(all));
  } else {
    AllowForScratch(device, slice);
  }
  return slice;
}

Capacity HipPlanner::Remaining(const DeviceUsage& usage,
                               std::span<const DeviceUsage> /*host*/) const {
  const Occupants occupants(usage);
  const absl::StatusOr<CoreStepPool> pool = PoolOf(occupants.all());
  if (!pool.ok() || !CheckOpen(occupants.all()).ok()) return {};
  const Capacity free{FreeGib(occupants.all()), FreePercent(*pool)};
  const bool has_cores = pool->free() > 0 || SharesCores(occupants.all());
  return free.memory_gib > 0 && has_cores ? free : Capacity();
}

int HipPlanner::LinkCost(const Device& a, const Device& b) const {
  if (a.pci_address == b.pci_address) return kSameCardCost;
  return std::max(OneWayCost(a, b), OneWayCost(b, a));
}

// ROCm skips a GPU whose render node it cannot open, so the nodes alone choose the devices.
ContainerEdits HipPlanner::WholeEdits(std::span<const Device* const> devices) const {
  ContainerEdits edits = NodeEdits(devices);
  for (const Device* device : devices) {
    // A vendor's container runtime would add the cards that these list. Hygon's has two names.
    if (!IsDcu(*device)) {
      edits.guards["AMD_VISIBLE_DEVICES"] = "void";
      continue;
    }
    edits.guards["DCU_VISIBLE_DEVICES"] = edits.guards["HCU_VISIBLE_DEVICES"] = "void";
    if (device->attributes.Has(kHyhal)) edits.AddMount(kHyhal);
  }
  return edits;
}

absl::StatusOr<ContainerEdits> HipPlanner::SliceEdits(const Device& device,
                                                      const Slice& slice) const {
  // ROCm ignores a bad mask and gives the whole device, so check it against today's shape.
  RETURN_IF_ERROR(PoolOf({&device, {&slice}}).status());
  ContainerEdits edits = WholeEdits(std::array{&device});
  if (IsDcu(device)) {
    ASSIGN_OR_RETURN(edits.files[kContainerVdcuFile], VdcuFile(device, slice));
    if (device.attributes.Has(kDtk)) edits.mounts.push_back({"/opt/hygondriver", kDtk});
  } else if (!IsUnmasked(&slice)) {
    // The container's only GPU has index 0.
    edits.env["HSA_CU_MASK"] = absl::StrCat("0:", slice.attributes.Text(kCus));
    if (slice.attributes.Has(kCountsAllCus)) edits.env["ACCELSLICE_CU_COUNT"] = "device";
  }
  if (const Mebibytes scratch(slice.attributes.Number(kKeptScratchMib)); scratch > Mebibytes()) {
    edits.env["HSA_SCRATCH_SINGLE_LIMIT_ASYNC"] = absl::StrCat(scratch.bytes());
  }
  return edits;
}

}  // namespace accelslice::hip
