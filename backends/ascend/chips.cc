#include "backends/ascend/chips.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backends/ascend/names.h"
#include "hal/alias.h"
#include "hal/slice.h"
#include "hal/status.h"

namespace accelslice::ascend {
namespace {

constexpr int kMostChipsInCard = 4;
constexpr int kVirtualDie = 1;
constexpr uint8_t kSmpMode = 1;
constexpr uint32_t kChipsIn910ARing = 4;

constexpr char kManagerNode[] = "/dev/davinci_manager";
constexpr const char* kOptionalNodes[] = {"/dev/devmm_svm", "/dev/hisi_hdc", "/dev/dvpp_cmdlist"};
constexpr const char* kOptionalMounts[] = {
    "/usr/local/Ascend/driver/lib64",
    "/usr/local/Ascend/driver/include",
    "/usr/local/Ascend/driver/topo",
    "/usr/local/Ascend/driver/version.info",
    "/usr/local/dcmi",
    "/usr/local/bin/npu-smi",
    "/var/queue_schedule",
    "/etc/ascend_install.info",
    "/etc/hccl_rootinfo.json",
};

struct Link {
  int type;
  int cost;
};
constexpr Link kBetweenDies = {6, 5};
constexpr Link kHccs = {3, 10};
constexpr Link kSwitchedHccs = {7, 15};
constexpr Link kFabricLinks[] = {kBetweenDies, kHccs, kSwitchedHccs};

std::vector<std::string> Existing(const HostRoot& root, std::span<const char* const> paths) {
  std::vector<std::string> found;
  for (const char* path : paths) {
    if (root.Exists(path)) found.emplace_back(path);
  }
  return found;
}

// Empty if the chip has none. A passing failure is an error, or the chip's id would change with it.
absl::StatusOr<std::string> ReadVdie(const Dcmi& dcmi, ChipAddress at) {
  DieId die = {};
  const absl::Status status = dcmi.die_id(at, kVirtualDie, &die);
  if (Refused(status)) return "";
  RETURN_IF_ERROR(status);
  if (std::ranges::max(die.words) == 0) return "";
  return absl::StrJoin(die.words, "-", [](std::string* out, uint32_t word) {
    absl::StrAppendFormat(out, "%08X", word);
  });
}

void Measure(const Dcmi& dcmi, const ChipInfo& info, Chip& chip) {
  Device& device = chip.device;
  const Computing total = dcmi.Resources(chip.address).value_or(ChipResources{}).computing;
  const auto memory = dcmi.MemoryMib(chip.address);
  device.memory = Mebibytes(static_cast<int64_t>(memory.ok() ? memory->first : total.memory_mib));
  device.cores =
      total.ai_cores > 0 ? static_cast<int>(total.ai_cores) : static_cast<int>(info.ai_cores);
  const Variant* variant = FindVariant(chip.family, device.cores, device.memory);
  device.nominal_gib = variant != nullptr ? variant->nominal_gib : device.memory.NearestGib();
  // A 910B reports more AI CPUs while it has a vNPU, so the table's figure comes first.
  device.attributes.Set(kAiCores, device.cores)
      .Set(kAiCpus, variant != nullptr ? variant->ai_cpus : total.ai_cpus);
  if (variant != nullptr) device.attributes.Set(kVariant, variant->name);
}

std::string WhyUnsliceable(const Dcmi& dcmi, const Chip& chip) {
  const Device& device = chip.device;
  if (VariantOf(device) == nullptr) {
    return absl::StrCat("no vNPU templates are known for an ", device.model, " with ", device.cores,
                        " AI cores and ", Describe(device.memory));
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
  RETURN_IF_ERROR(dcmi.logic_id(&chip.logic_id, at.card, at.chip));
  RETURN_IF_ERROR(dcmi.physical_id(chip.logic_id, &chip.physical_id));
  PcieInfo pcie = {};
  RETURN_IF_ERROR(dcmi.pcie_info(at, &pcie));
  ChipInfo info = {};
  if (!dcmi.chip_info(at, &info).ok()) RETURN_IF_ERROR(dcmi.old_chip_info(at, &info));
  BoardInfo board = {};
  if (!dcmi.board_info(at, &board).ok()) board = {};
  ASSIGN_OR_RETURN(const std::string vdie, ReadVdie(dcmi, at));

  const std::string name = TextOf(info.name);
  const std::optional<Family> family = FindFamily(name, board.board_id);
  if (!family) return absl::UnimplementedError(absl::StrCat(Excerpt(name), " is not supported"));
  chip.family = *family;

  Device& device = chip.device;
  device.backend = kBackendName;
  device.model = absl::StrCat("Ascend ", family == Family::k910C ? "910C" : name);
  if (char version[64] = {}; dcmi.driver_version(version, sizeof version).ok()) {
    device.driver_version = TextOf(version);
  }
  device.resource = family == Family::k310P ? k310PResource : k910Resource;
  device.pci_address = {pcie.domain, pcie.bus, pcie.device, pcie.function};
  device.numa_node = ReadNumaNode(root, device.pci_address);
  device.device_nodes = Existing(root, kOptionalNodes);
  device.device_nodes.insert(device.device_nodes.begin(),
                             {absl::StrCat(kChipNode, chip.physical_id), kManagerNode});
  device.attributes.Set(kChipName, name)
      .Set(kCardId, at.card)
      .Set(kAlias, absl::StrCat(device.resource.substr(device.resource.find('/') + 1), "-",
                                chip.physical_id))
      .Set(kPhysicalId, chip.physical_id)
      .Set(kMounts, absl::StrJoin(Existing(root, kOptionalMounts), ","));
  if (!vdie.empty()) device.attributes.Set(kVdie, vdie);
  Measure(dcmi, info, chip);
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
  int type = 0;
  if (!dcmi.link_type(from.address, to.address.card, to.address.chip, &type).ok()) return {};
  const Link* link = std::ranges::find(kFabricLinks, type, &Link::type);
  // Before the 910C, that type meant "unknown".
  if (link == std::end(kFabricLinks) || (type == kBetweenDies.type && from.family != Family::k910C))
    return {};
  return link->cost;
}

}  // namespace

std::vector<Chip> DescribeChips(const HostRoot& root, const Dcmi& dcmi, std::span<const int> cards,
                                std::vector<Problem>& problems) {
  std::vector<Chip> chips;
  for (const int card : cards) {
    int count = 0;
    int mcu = 0;
    int cpu = 0;
    if (const absl::Status status = dcmi.chips_in_card(card, &count, &mcu, &cpu); !status.ok()) {
      problems.emplace_back(absl::StrCat("card ", card, ": ", status.message()));
      continue;
    }
    for (int index = 0; index < std::min(count, kMostChipsInCard); ++index) {
      if (absl::StatusOr<Chip> chip = DescribeChip(root, dcmi, {card, index}, count > 1);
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

}  // namespace accelslice::ascend
