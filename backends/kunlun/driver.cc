#include "backends/kunlun/driver.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "backends/kunlun/names.h"
#include "backends/kunlun/probe.h"
#include "hal/await_change.h"
#include "hal/card_checks.h"
#include "hal/status.h"

namespace accelslice::kunlun {
namespace {

constexpr const char* kKernelDrivers[] = {"kunlun"};
// What the vendor's own runtime would mount, where the host has it.
constexpr const char* kOptionalMounts[] = {"/usr/local/xpu", "/usr/local/bin/xpu-smi",
                                           "/lib/x86_64-linux-gnu/libxpunvidia-ml.so.1",
                                           "/lib/aarch64-linux-gnu/libxpunvidia-ml.so.1"};

constexpr int kWingSize = 4;
constexpr int kBoardSize = 2 * kWingSize;
constexpr int kSameWingCost = 10;
constexpr int kCrossLinkCost = 20;

// Well within the daemon's deadline for a partition.
constexpr std::chrono::seconds kSplitTime{10};

Device NewDevice(const HostRoot& root, const PciAddress& address, const Model& model) {
  Device device{
      .backend = kBackendName,
      .model = model.name,
      .resource = kResource,
      .pci_address = address,
      .numa_node = ReadNumaNode(root, address),
      .cores = model.chip->clusters,
  };
  device.attributes.Set(kChip, model.chip->name);
  return device;
}

// Zero if unknown. When split, a P800 still gives its size, but older cards only their functions'.
Mebibytes ReadSize(const HostRoot& root, const Xpuml& xpuml, const PciAddress& card) {
  const auto total = [&](const PciAddress& function) {
    return xpuml.MemoryInfo(function).value_or(Xpuml::Memory()).total;
  };
  const std::vector<PciAddress> functions = VirtualFunctions(root, card);
  if (functions.empty()) return total(card);
  const int count = ReadFunctionCount(root, card).value_or(0);
  const Mebibytes sum(total(functions.front()).count() * count);
  // Thirds leave a few MiB over.
  return std::max(total(card), Mebibytes::FromGib(sum.NearestGib()));
}

std::string WhyUnsliceable(const HostRoot& root, const Model& model, const Device& device) {
  constexpr int kSmallestSplitGib = 13;
  if (!model.splits) return absl::StrCat("the ", model.name, " is not known to split");
  if (device.nominal_gib == 0) return "libxpuml does not give its memory size";
  if (device.nominal_gib < kSmallestSplitGib) return "the driver does not split a 12 GiB card";
  const int64_t most = root.ReadNumber(device.pci_address.SysfsPath("sriov_totalvfs")).value_or(0);
  const int needed = model.chip->splits.front().functions;
  if (most >= needed) return "";
  return absl::StrCat("it offers ", most, " SR-IOV functions, not ", needed,
                      "; check the firmware and the driver's version");
}

absl::StatusOr<int> FunctionsOf(const Device& device, const Slice& slice) {
  for (const Split& split : ChipOf(device).splits) {
    if (slice.partition == PartitionName(split.functions)) return split.functions;
  }
  return UnknownPartition(device, slice);
}

}  // namespace

absl::StatusOr<ScanResult> KunlunDriver::Scan() {
  ScanResult result;
  std::vector<PciAddress> bound;
  std::map<PciAddress, Card> cards;
  for (const PciFunction& function : XpuFunctions(bus_)) {
    const PciAddress& address = function.address;
    const absl::Status served = BoundDriver(root_, address, "XPU", kKernelDrivers).status();
    if (served.ok()) bound.push_back(address);
    if (root_.Exists(address.SysfsPath("physfn"))) continue;
    if (!served.ok()) {
      result.problems.emplace_back(served.message(), address);
    } else if (auto known = cards_.extract(address)) {
      cards.insert(std::move(known));
    } else {
      const Model model = FindModel(root_, function);
      cards[address] = {.model = model, .device = NewDevice(root_, address, model)};
    }
  }
  cards_ = std::move(cards);
  if (std::exchange(bound_, bound) != bound) xpuml_.reset();
  if (cards_.empty()) return result;

  const auto listed = [&](const PciAddress& function) { return xpuml_->Lists(function); };
  if (!xpuml_ || !std::ranges::all_of(bound_, listed)) RETURN_IF_ERROR(Reopen());
  result.needs_new_worker = !std::ranges::all_of(bound_, listed);
  std::ranges::copy(xpuml_->problems(), std::back_inserter(result.problems));
  Serials::Scan scan;
  for (auto& [address, card] : cards_) {
    Describe(card);
    scan.emplace(card.serial, address);
  }
  serials_.Saw(scan);
  const std::string mounts = FindMounts();
  for (const auto& [address, card] : cards_) {
    Device& device = result.devices.emplace_back(card.device);
    device.id = serials_.IdOf(card.serial, device.pci_address);
    device.fabric_peers = FabricPeers(card);
    device.attributes.Set(kMounts, mounts);
    ProbeCard(root_, *xpuml_, *card.model.chip, device);
  }
  // Handles go stale when the driver is reloaded between two scans.
  if (std::ranges::any_of(result.devices, [](const Device& device) {
        return device.health.state == Health::State::kUnknown;
      })) {
    xpuml_.reset();
  }
  return result;
}

absl::Status KunlunDriver::CreatePartition(const Device& device, const Slice& slice) {
  ASSIGN_OR_RETURN(const int wanted, FunctionsOf(device, slice));
  ASSIGN_OR_RETURN(const int present, ReadFunctionCount(root_, device.pci_address));
  if (present == wanted) return absl::OkStatus();
  // The library would destroy those functions to make ours.
  if (present != 0) {
    return absl::AlreadyExistsError(absl::StrCat("it is already split into ", present));
  }
  return SetFunctionCount(device, wanted);
}

absl::Status KunlunDriver::DestroyPartition(const Device& device, const Slice& slice) {
  ASSIGN_OR_RETURN(const int ours, FunctionsOf(device, slice));
  ASSIGN_OR_RETURN(const int present, ReadFunctionCount(root_, device.pci_address));
  return present == ours ? SetFunctionCount(device, 0) : absl::OkStatus();
}

absl::Status KunlunDriver::Reopen() {
  // Initialisation is counted, so the old session must end before the new one starts.
  xpuml_.reset();
  ASSIGN_OR_RETURN(xpuml_, Xpuml::Open(root_, settings_));
  return absl::OkStatus();
}

void KunlunDriver::Describe(Card& card) {
  Device& device = card.device;
  if (card.serial.empty()) card.serial = xpuml_->Serial(device.pci_address).value_or("");
  device.driver_version = xpuml_->DriverVersion().value_or(device.driver_version);
  if (device.memory == Mebibytes()) {
    device.memory = ReadSize(root_, *xpuml_, device.pci_address);
    device.nominal_gib = device.memory.NearestGib();
  }
  device.unsliceable = WhyUnsliceable(root_, card.model, device);
}

std::string KunlunDriver::FindMounts() const {
  const auto chosen = settings_.find(kMountsSetting);
  if (chosen != settings_.end() && chosen->second == kNoMounts) return "";
  std::vector<std::string> mounts;
  for (const char* path : kOptionalMounts) {
    if (root_.Resolve(path).ok()) mounts.emplace_back(path);
  }
  return absl::StrJoin(mounts, ":");
}

// No call gives the links. In PCI order, a full board is one wing and then the other, and each card
// is also linked to its opposite number. With a card missing, only NUMA nodes tell the wings apart.
std::map<PciAddress, int> KunlunDriver::FabricPeers(const Card& card) const {
  if (!card.model.winged) return {};
  std::vector<const Device*> board;
  for (const auto& [address, other] : cards_) {
    if (other.model.winged) board.push_back(&other.device);
  }
  const bool full = std::ssize(board) == kBoardSize;
  const auto own = std::ranges::find(board, &card.device) - board.begin();
  std::map<PciAddress, int> peers;
  for (int index = 0; index < std::ssize(board); ++index) {
    if (index == own) continue;
    const Device& other = *board[index];
    if (full ? index / kWingSize == own / kWingSize : other.numa_node == card.device.numa_node) {
      peers[other.pci_address] = kSameWingCost;
    } else if (full && std::abs(index - own) == kWingSize) {
      peers[other.pci_address] = kCrossLinkCost;
    }
  }
  return peers;
}

absl::Status KunlunDriver::SetFunctionCount(const Device& device, int count) {
  const PciAddress& card = device.pci_address;
  RETURN_IF_ERROR(Reopen());
  absl::Status status = xpuml_->SetFunctionCount(card, count);
  // The session's list is now out of date, and it must not hold the card open.
  xpuml_.reset();
  if (absl::IsUnimplemented(status)) {
    status = root_.Write(card.SysfsPath("sriov_numvfs"), absl::StrCat(count));
  }
  // The library has no code of its own for the driver's usual refusal.
  if (absl::IsUnknown(status)) return Annotate(status, "the card may be in use");
  RETURN_IF_ERROR(status);

  AwaitChange(kSplitTime, [&] {
    status = CheckFunctions(card, ChipOf(device), count);
    return !absl::IsUnavailable(status);
  });
  return status;
}

absl::Status KunlunDriver::CheckFunctions(const PciAddress& card, const Chip& chip, int count) {
  ASSIGN_OR_RETURN(const int present, ReadFunctionCount(root_, card));
  if (present != count) {
    return absl::FailedPreconditionError(absl::StrCat("the driver kept ", present,
                                                      " functions when asked for ", count,
                                                      "; a process may have the card open"));
  }
  const std::vector<PciAddress> functions = VirtualFunctions(root_, card);
  if (std::ssize(functions) != count) {
    return absl::UnavailableError(
        absl::StrCat("the card has ", functions.size(), " functions on the bus, not ", count));
  }
  RETURN_IF_ERROR(Reopen());
  for (const PciAddress& function : functions) {
    const absl::Status node = FindNode(root_, *xpuml_, chip, function).status();
    if (!node.ok()) return absl::UnavailableError(node.message());
  }
  return absl::OkStatus();
}

}  // namespace accelslice::kunlun
