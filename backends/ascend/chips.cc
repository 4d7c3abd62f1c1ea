#include "backends/ascend/chips.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "backends/ascend/names.h"
#include "hal/alias.h"
#include "hal/slice.h"
#include "hal/status.h"

namespace accelslice::ascend {
namespace {

constexpr uint8_t kSmpMode = 1;
constexpr uint32_t kChipsIn910ARing = 4;

struct Link {
  int type;
  int cost;
  // The family that has it, if its type means "unknown" in older drivers.
  std::optional<Family> only;
};
constexpr Link kHccs = {3, 10};
constexpr Link kFabricLinks[] = {
    {6, 5, Family::k910C},  // Between the dies of a module.
    kHccs,
    {7, 15},                // Switched HCCS.
    {8, 10, Family::k950},  // UnifiedBus.
};

PciAddress AddressOf(const PcieInfo& pcie) {
  return {pcie.domain, pcie.bus, pcie.device, pcie.function};
}

// Empty if the chip has none. A passing failure is an error, or the chip's id would change with it.
absl::StatusOr<std::string> ReadVdie(const Dcmi& dcmi, ChipAddress at) {
  const absl::StatusOr<DieId> die = dcmi.Serial(at);
  if (Refused(die.status())) return "";
  RETURN_IF_ERROR(die.status());
  if (std::ranges::max(die->words) == 0) return "";
  return absl::StrJoin(die->words, "-", [](std::string* out, uint32_t word) {
    absl::StrAppendFormat(out, "%08X", word);
  });
}

void Measure(const Dcmi& dcmi, const ChipInfo& info, uint32_t board_id, Chip& chip) {
  Device& device = chip.device;
  const Computing total = dcmi.Resources(chip.address).value_or(ChipResources{}).computing;
  const auto memory = dcmi.MemoryMib(chip.address);
  device.memory = Mebibytes(static_cast<int64_t>(memory.ok() ? memory->first : total.memory_mib));
  device.cores =
      total.ai_cores > 0 ? static_cast<int>(total.ai_cores) : static_cast<int>(info.ai_cores);
  const Variant* variant = FindVariant(chip.family, board_id, device.cores, device.memory);
  device.nominal_gib = variant != nullptr ? variant->nominal_gib : device.memory.NearestGib();
  // A 910B reports more AI CPUs while it has a vNPU, so the table's figure comes first.
  device.attributes.Set(kAiCores, device.cores)
      .Set(kAiCpus, variant != nullptr ? variant->ai_cpus : total.ai_cpus);
  if (variant != nullptr) device.attributes.Set(kVariant, variant->name);
}

std::string WhyUnsliceable(const Dcmi& dcmi, const Chip& chip) {
  const Device& device = chip.device;
  // Without vNPUs, any slice is the whole chip.
  if (!FactsOf(chip.family).has_vnpus) {
    return device.nominal_gib == 0 ? "libdcmi.so does not give its memory size" : "";
  }
  if (VariantOf(device) == nullptr) {
    return absl::StrCat("no vNPU templates are known for an ", device.model, " with ", device.cores,
                        " AI cores and ", Describe(device.memory), " on its board");
  }
  if (chip.family == Family::k310P && chip.shares_card) {
    return "one chip of an Atlas 300I Duo cannot be sliced while the other is whole";
  }
  uint8_t mode = 0;
  if (chip.family == Family::k910A && dcmi.work_mode(chip.address.card, &mode).ok() &&
      mode == kSmpMode) {
    return "the server is in SMP mode, and vNPUs need AMP mode";
  }
  return "";
}

absl::StatusOr<Chip> DescribeChip(const HostRoot& root, const Dcmi& dcmi, ChipAddress at,
                                  bool shares_card) {
  Chip chip{.address = at, .shares_card = shares_card};
  ASSIGN_OR_RETURN(chip.logic_id, dcmi.LogicId(at));
  RETURN_IF_ERROR(dcmi.physical_id(chip.logic_id, &chip.physical_id));
  PcieInfo pcie = {};
  RETURN_IF_ERROR(dcmi.pcie_info(at, &pcie));
  ChipInfo info = {};
  if (!dcmi.chip_info(at, &info).ok()) RETURN_IF_ERROR(dcmi.old_chip_info(at, &info));
  BoardInfo board = {};
  const absl::Status board_read = dcmi.board_info(at, &board);
  if (!board_read.ok()) board = {};
  ASSIGN_OR_RETURN(const std::string vdie, ReadVdie(dcmi, at));

  const std::string name = TextOf(info.name);
  const std::optional<Family> family = FindFamily(name, board.board_id);
  if (!family) return absl::UnimplementedError(absl::StrCat(Excerpt(name), " is not supported"));
  chip.family = *family;

  Device& device = chip.device;
  device.backend = kBackendName;
  device.model =
      absl::StrCat("Ascend ", family == Family::k910C ? "910C" : absl::StripPrefix(name, "Ascend"));
  device.resource = FactsOf(*family).resource;
  if (!FactsOf(*family).has_vnpus) device.form = Form::kWhole;
  device.pci_address = AddressOf(pcie);
  device.numa_node = ReadNumaNode(root, device.pci_address);
  const int64_t node = family == Family::k950 ? int64_t{chip.logic_id} : chip.physical_id;
  device.device_nodes = {absl::StrCat(kChipNode, node)};
  device.attributes.Set(kChipName, name)
      .Set(kCardId, at.card)
      .Set(kAlias, absl::StrCat(device.resource.substr(device.resource.find('/') + 1), "-",
                                chip.physical_id))
      .Set(kPhysicalId, chip.physical_id);
  if (family == Family::k910C) device.attributes.Set(kModule, at.card);
  if (!vdie.empty()) device.attributes.Set(kVdie, vdie);
  Measure(dcmi, info, board.board_id, chip);
  chip.provisional = device.nominal_gib == 0 || !(board_read.ok() || Refused(board_read));
  device.unsliceable = WhyUnsliceable(dcmi, chip);
  return chip;
}

DeviceId IdOf(const Chip& chip, std::span<const Chip> all) {
  const auto vdie_of = [](const Chip& any) { return any.device.attributes.Text(kVdie); };
  const std::string vdie = vdie_of(chip);
  if (!vdie.empty() && std::ranges::count(all, vdie, vdie_of) == 1) {
    return DeviceId::FromSerial(kBackendName, vdie);
  }
  // The chips of one card may have one PCI address.
  const DeviceId id = DeviceId::FromAddress(kBackendName, chip.device.pci_address);
  return chip.shares_card ? id.Partition(chip.address.chip) : id;
}

std::optional<int> FabricCost(const Dcmi& dcmi, const Chip& from, const Chip& to) {
  // The library cannot be asked about a 910A, whose rings are fixed.
  if (from.family == Family::k910A) {
    if (from.physical_id / kChipsIn910ARing != to.physical_id / kChipsIn910ARing) return {};
    return kHccs.cost;
  }
  const absl::StatusOr<int> type = dcmi.LinkType(from.address, to.address);
  if (!type.ok()) return {};
  const Link* link = std::ranges::find(kFabricLinks, *type, &Link::type);
  if (link == std::end(kFabricLinks) || link->only.value_or(from.family) != from.family) return {};
  return link->cost;
}

}  // namespace

std::vector<Chip> DescribeChips(const HostRoot& root, const Dcmi& dcmi, std::span<const int> cards,
                                std::vector<Problem>& problems) {
  std::vector<Chip> chips;
  for (const int card : cards) {
    if (card < 0) {
      problems.emplace_back("a card had not started when libdcmi.so listed the cards");
      continue;
    }
    const absl::StatusOr<int> count = dcmi.CountChips(card);
    if (!count.ok()) {
      problems.emplace_back(absl::StrCat("card ", card, ": ", count.status().message()));
      continue;
    }
    for (int index = 0; index < *count; ++index) {
      if (absl::StatusOr<Chip> chip = DescribeChip(root, dcmi, {card, index}, *count > 1);
          chip.ok()) {
        chips.push_back(*std::move(chip));
      } else {
        problems.emplace_back(
            absl::StrCat("card ", card, ", chip ", index, ": ", chip.status().message()));
      }
    }
  }
  for (Chip& chip : chips) {
    chip.device.id = IdOf(chip, chips);
    for (const Chip& peer : chips) {
      if (&peer == &chip) continue;
      if (const std::optional<int> cost = FabricCost(dcmi, chip, peer)) {
        chip.device.fabric_peers[peer.device.pci_address] = *cost;
      }
    }
  }
  return chips;
}

bool HasMoved(const Dcmi& dcmi, const Chip& chip) {
  uint32_t physical_id = 0;
  PcieInfo pcie = {};
  return (dcmi.physical_id(chip.logic_id, &physical_id).ok() && physical_id != chip.physical_id) ||
         (dcmi.pcie_info(chip.address, &pcie).ok() && AddressOf(pcie) != chip.device.pci_address);
}

}  // namespace accelslice::ascend
