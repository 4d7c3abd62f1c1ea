#include "backends/hip/planner.h"

#include <algorithm>
#include <array>
#include <climits>
#include <list>
#include <set>
#include <vector>

#include "absl/strings/str_join.h"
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

int MostSlices(const Device& device) {
  const int most = static_cast<int>(device.attributes.Number(kMaxSlices, INT_MAX));
  return IsDcu(device) ? std::min(most, kMaxVdcusPerCard) : most;
}

// Why the device takes no further slice of any size.
absl::Status CheckOpen(const DeviceUsage& usage) {
  if (IsDcu(*usage.device) && std::ssize(usage.slices) >= kMaxVdcusPerCard) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a DCU holds at most ", kMaxVdcusPerCard, " vDCUs"));
  }
  if (const int most = MostSlices(*usage.device); std::ssize(usage.slices) >= most) {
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

// Each device once, with the container's slices of it, in the order in which its runtime counts
// them.
std::vector<DeviceUsage> InRuntimeOrder(std::span<const DeviceShare> shares) {
  std::vector<DeviceUsage> usages;
  for (const auto& [device, slice] : shares) {
    auto usage = std::ranges::find(usages, device, &DeviceUsage::device);
    if (usage == usages.end()) usage = usages.insert(usage, DeviceUsage{device});
    if (slice != nullptr) usage->slices.push_back(slice);
  }
  std::ranges::sort(usages, {}, [](const DeviceUsage& usage) {
    return usage.device->attributes.Number(kKfdNumber);
  });
  return usages;
}

// The CUs of all the slices together; none if one of them may use every CU.
absl::StatusOr<std::vector<int>> MaskOf(const DeviceUsage& usage) {
  // ROCm ignores a bad mask and gives the whole device, so check it against today's shape.
  ASSIGN_OR_RETURN(const CoreStepPool pool, PoolOf(usage));
  return std::ranges::any_of(usage.slices, IsUnmasked) ? std::vector<int>() : pool.UsedCores();
}

// The slices of one card become one vDCU.
absl::Status AddVdcus(std::span<const DeviceUsage> usages, ContainerEdits& edits) {
  for (int index = 0; const DeviceUsage& usage : usages) {
    const Device& device = *usage.device;
    if (!IsDcu(device) || usage.slices.empty()) {
      return absl::FailedPreconditionError(
          "a container with a vDCU can use other vDCUs, but no whole DCU and no AMD GPU");
    }
    Vdcu vdcu{.pipe = static_cast<int>(usage.slices.front()->attributes.Number(kPipe, -1))};
    if (vdcu.pipe < 0) return absl::DataLossError("a slice of " + device.id.str() + " has no pipe");
    ASSIGN_OR_RETURN(vdcu.cus, MaskOf(usage));
    if (!vdcu.cus.empty() && vdcu.cus.back() >= kMaxVdcuCus) {
      return absl::DataLossError("a vDCU file cannot name the CUs of a slice of " +
                                 device.id.str());
    }
    for (const Slice* slice : usage.slices) vdcu.memory += slice->memory;
    edits.files[ContainerVdcuPath(index)] = FormatVdcu(device.pci_address, vdcu, index);
    ++index;
  }
  if (usages.front().device->attributes.Has(kDtk))
    edits.mounts.push_back({"/opt/hygondriver", kDtk});
  return absl::OkStatus();
}

absl::Status AddMasks(std::span<const DeviceUsage> usages, ContainerEdits& edits) {
  std::vector<std::string> masks;
  for (size_t index = 0; index < usages.size(); ++index) {
    const DeviceUsage& usage = usages[index];
    if (std::ranges::all_of(usage.slices, IsUnmasked)) continue;
    ASSIGN_OR_RETURN(const std::vector<int> cus, MaskOf(usage));
    // Even a mask of every CU is stated, so that it replaces that of the masked slice alone.
    masks.push_back(absl::StrCat(
        index, ":", cus.empty() ? absl::StrCat("0-", usage.device->cores - 1) : FormatRanges(cus)));
  }
  if (!masks.empty()) edits.env["HSA_CU_MASK"] = absl::StrJoin(masks, ";");
  return absl::OkStatus();
}

// These hold for all of a process's GPUs, so the strictest slice decides.
void AddProcessSettings(std::span<const DeviceShare> shares, ContainerEdits& edits) {
  std::set<Mebibytes> scratch_limits;
  std::set<bool> counts_all_cus;
  for (const auto& [device, slice] : shares) {
    if (slice == nullptr) continue;
    if (!IsUnmasked(slice)) counts_all_cus.insert(slice->attributes.Has(kCountsAllCus));
    const Mebibytes scratch(slice->attributes.Number(kKeptScratchMib));
    if (scratch > Mebibytes()) scratch_limits.insert(scratch);
  }
  // Even the default is stated, so that it replaces the value of one slice alone.
  if (counts_all_cus.contains(true))
    edits.env["ACCELSLICE_CU_COUNT"] = counts_all_cus.contains(false) ? "slice" : "device";
  if (scratch_limits.empty()) return;
  edits.env["HSA_SCRATCH_SINGLE_LIMIT_ASYNC"] = absl::StrCat(scratch_limits.begin()->bytes());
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

PciAddress HipPlanner::RuntimeAddress(const Device& device) const {
  PciAddress address = device.pci_address;
  address.function = device.attributes.Number(kLocationFunction, address.function);
  return address;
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
  return CombinedEdits(std::array{DeviceShare{&device, &slice}});
}

absl::StatusOr<ContainerEdits> HipPlanner::CombinedEdits(
    std::span<const DeviceShare> shares) const {
  const std::vector<DeviceUsage> usages = InRuntimeOrder(shares);
  std::vector<const Device*> devices(usages.size());
  std::ranges::transform(usages, devices.begin(), &DeviceUsage::device);
  ContainerEdits edits = WholeEdits(devices);
  if (std::ranges::any_of(devices, [](const Device* device) { return IsDcu(*device); })) {
    RETURN_IF_ERROR(AddVdcus(usages, edits));
  } else {
    RETURN_IF_ERROR(AddMasks(usages, edits));
    AddProcessSettings(shares, edits);
  }
  return edits;
}

Offers HipPlanner::OffersOf(const DeviceUsage& usage, std::span<const DeviceUsage> /*host*/) const {
  const Device& device = *usage.device;
  const bool shared = SharesCores(Occupants(usage).all());
  if (!shared && std::ranges::any_of(usage.slices, IsUnmasked)) return {};
  // No slice names a partition, so these are an administrator's vDCUs and nothing else.
  const Occupants foreign(DeviceUsage{&device});
  const absl::StatusOr<CoreStepPool> pool = PoolOf(foreign.all());
  if (!pool.ok()) return {};
  const Offer card{
      .memory = Mebibytes(FreeMemory(foreign.all()).count() *
                          Mebibytes::FromGib(device.nominal_gib).count() / device.memory.count()),
      .core_percent = FreePercent(*pool),
      .free_form = Offer::FreeForm{
          .most_slices = MostSlices(device) - static_cast<int>(foreign.all().slices.size()),
          .least_core_percent = (100 + pool->total() - 1) / pool->total(),
          .exclusive_cores = !shared}};
  return {.list = {card}};
}

std::string HipPlanner::KindOf(const Device& device) const {
  return IsDcu(device) ? "hygon-dcu" : "amd-gpu";
}

}  // namespace accelslice::hip
