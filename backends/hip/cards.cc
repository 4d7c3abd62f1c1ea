#include "backends/hip/cards.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "backends/hip/makers.h"
#include "backends/hip/names.h"
#include "backends/hip/vdcu.h"

namespace accelslice::hip {
namespace {

using NodesByCard = std::map<PciAddress, std::vector<const KfdNode*>>;

constexpr Mebibytes kKeptScratchPerXcc = Mebibytes::FromGib(3);

// RDNA chips schedule CUs in pairs. Old kernels give no version, but only RDNA has 32-wide waves.
bool PairsCus(const KfdNode& node) {
  return node.gfx_target_version >= 100000 || node.wave_front_size == 32;
}

// Compute partitions exist on gfx94x and gfx95x, and again from gfx125x.
bool CanPartition(const KfdNode& node) {
  const uint64_t version = node.gfx_target_version;
  return (version >= 90400 && version < 100000) || version >= 120500;
}

// No property marks an APU, but its graphics core is one that no card has. The MI300A is the
// exception, and an old APU is one node for both CPU and GPU.
bool IsApu(const KfdNode& node) {
  constexpr uint64_t kApuVersions[] = {90002, 90012, 100103, 100303, 100305, 100306, 110003};
  constexpr uint64_t kApuFamily = 1105;
  constexpr uint64_t kMi300a = 0x74a0;
  return std::ranges::count(kApuVersions, node.gfx_target_version) > 0 ||
         node.gfx_target_version / 100 == kApuFamily || node.device_id == kMi300a ||
         node.cpu_cores_count > 0;
}

// The function bits are a partition's index unless they name a real function, such as a VF.
PciAddress CardAddress(const HostRoot& root, const KfdNode& node) {
  PciAddress address = node.location();
  if (CanPartition(node) && !root.Exists(address.SysfsPath())) address.function = 0;
  return address;
}

NodesByCard GroupNodes(const HostRoot& root, const KfdTopology& topology,
                       std::vector<Problem>& problems) {
  NodesByCard cards;
  std::set<uint64_t> render_minors;
  for (const KfdNode& node : topology.gpus) {
    if (FindMaker(node.vendor_id) == nullptr) continue;
    if (render_minors.insert(node.drm_render_minor).second) {
      cards[CardAddress(root, node)].push_back(&node);
    } else {
      problems.emplace_back(absl::StrCat(root.Path(kKfdTopology), "/nodes/", node.number,
                                         "/properties repeats another node's drm_render_minor"));
    }
  }
  return cards;
}

std::string UnlistedModelName(const HostRoot& root, const PciAddress& address,
                              const KfdNode& node) {
  std::string product = root.Read(address.SysfsPath("product_name")).value_or("");
  if (!product.empty()) return product;
  return absl::StrCat("0x", absl::Hex(node.device_id, absl::kZeroPad4));
}

std::string DriverVersion(const HostRoot& root, const Maker& maker) {
  for (const char* module : maker.modules) {
    const auto version = root.Read(absl::StrCat("/sys/module/", module, "/version"));
    if (version.ok()) return *version;
  }
  return "";
}

std::vector<std::string> DeviceNodes(const HostRoot& root, const Maker& maker, const KfdNode& node,
                                     bool first_partition) {
  std::vector<std::string> paths = {kKfdNode};
  for (const char* path : maker.optional_nodes) {
    if (root.Exists(path)) paths.emplace_back(path);
  }
  const std::string render = absl::StrCat("renderD", node.drm_render_minor);
  paths.push_back("/dev/dri/" + render);
  // Each later partition has a platform device of its own.
  const std::string siblings = first_partition ? node.location().SysfsPath("drm")
                                               : "/sys/class/drm/" + render + "/device/drm";
  if (const auto names = root.List(siblings, "card"); names.ok() && !names->empty()) {
    paths.push_back("/dev/dri/" + names->front());
  }
  return paths;
}

std::string SerialOf(const KfdNode& node) {
  return node.unique_id == 0 ? "" : absl::StrCat(absl::Hex(node.unique_id, absl::kZeroPad16));
}

// Describes one card. Lives no longer than its arguments.
class CardReader {
 public:
  CardReader(const HostRoot& root, const NodesByCard::value_type& card,
             std::vector<Problem>& problems)
      : root_(root),
        address_(card.first),
        nodes_(card.second),
        maker_(*FindMaker(nodes_.front()->vendor_id)),
        problems_(problems) {
    // The mode still tells when only the first partition's node can be read.
    const std::string mode = root_.Read(address_.SysfsPath(kCurrentPartition)).value_or("");
    partitioned_ = nodes_.size() > 1 || nodes_.front()->location() != address_ || mode == "DPX" ||
                   mode == "TPX" || mode == "QPX" || mode == "CPX";
  }

  Card Read(const KfdTopology& topology, const NodesByCard& cards, const Serials& serials) {
    // Cards that partition are fully meshed, so their hive says all that their many links would.
    const std::vector<KfdLink> links = ReadLinks(
        root_, *nodes_.front(), partitioned_ ? topology.cpus : std::set<int>(), problems_);
    const Product* product = FindProduct(maker_, nodes_.front()->device_id);
    const Device common{
        .backend = kBackendName,
        .model = product != nullptr ? product->name
                                    : UnlistedModelName(root_, address_, *nodes_.front()),
        .resource = maker_.resource,
        .integrated = IsApu(*nodes_.front()),
        .pci_address = address_,
        .numa_node = NumaNode(links, topology.cpus),
        .fabric_peers = FabricPeers(links, cards),
    };

    Card card{address_, partitioned_, product != nullptr && product->counts_errors};
    int index = -1;
    for (const KfdNode* node : nodes_) {
      // The location gives the index, which so survives a gap; it rises even if locations repeat.
      index = std::max(index + 1, static_cast<int>(node->location().function - address_.function));
      Device& device = card.devices.emplace_back(common);
      device.id = Id(*node, index, serials);
      device.attributes.Set(kVendorId, maker_.vendor_id).Set(kGpuId, node->gpu_id);
      device.attributes.Set(kKfdNumber, node->number);
      if (partitioned_) device.attributes.Set(kLocationFunction, node->location().function);
      // The chips that partition are also those on which ROCm keeps gibibytes of scratch.
      if (CanPartition(*node)) {
        device.attributes.Set(kKeptScratchMib, kKeptScratchPerXcc.count() * node->num_xcc);
      }
      SetSize(*node, device);
      card.nodes.push_back(*node);
    }
    return card;
  }

 private:
  DeviceId Id(const KfdNode& node, int index, const Serials& serials) const {
    const DeviceId id = serials.IdOf(SerialOf(node), address_);
    return partitioned_ ? id.Partition(index) : id;
  }

  std::optional<int> NumaNode(const std::vector<KfdLink>& links, const std::set<int>& cpus) const {
    if (const std::optional<int> node = ReadNumaNode(root_, address_)) return node;
    if (cpus.contains(nodes_.front()->number)) return nodes_.front()->number;
    for (const KfdLink& link : links) {
      if (cpus.contains(link.node_to)) return link.node_to;
    }
    return std::nullopt;
  }

  std::map<PciAddress, int> FabricPeers(const std::vector<KfdLink>& links,
                                        const NodesByCard& cards) const {
    constexpr int kMeshWeight = 41;  // What KFD gives to two MI300 cards.
    const uint64_t hive = nodes_.front()->hive_id;
    std::map<PciAddress, int> peers;
    for (const auto& [address, nodes] : cards) {
      if (address == address_) continue;
      if (hive != 0 && hive == nodes.front()->hive_id) peers[address] = kMeshWeight;
      for (const KfdLink& link : links) {
        if (link.xgmi && link.node_to == nodes.front()->number) peers[address] = link.weight;
      }
    }
    return peers;
  }

  Mebibytes Memory(const KfdNode& node) {
    const absl::StatusOr<Mebibytes> vram = ReadVram(root_, node);
    if (!vram.ok()) problems_.emplace_back(vram.status().message());
    if (vram.ok() && *vram > Mebibytes()) return *vram;

    const auto total = root_.ReadNumber(address_.SysfsPath("mem_info_vram_total"));
    if (absl::IsDataLoss(total.status())) problems_.emplace_back(total.status().message());
    if (total.value_or(0) <= 0 || *total > kMaxDeviceBytes) return {};
    // The driver may leave partitions out, but a card divides into 1, 2, 3, 4, 6 or 8.
    size_t shares =
        std::max<size_t>(nodes_.size(), nodes_.back()->location().function - address_.function + 1);
    if (shares > 4) shares += shares % 2;
    return Mebibytes::FromBytes(*total / shares);
  }

  void SetSize(const KfdNode& node, Device& device) {
    // Mask bits are dealt to the XCCs in turn. An XCC without a bit runs unmasked, and half a pair
    // voids the whole mask.
    const int step = std::max(1, static_cast<int>(node.num_xcc)) * (PairsCus(node) ? 2 : 1);
    device.attributes.Set(kCusPerStep, step);
    device.cores = node.cus();
    device.memory = Memory(node);
    device.nominal_gib = device.memory.NearestGib();
    if (device.memory == Mebibytes()) {
      device.unsliceable = "neither KFD's mem_banks nor mem_info_vram_total gives its memory size";
    } else if (device.nominal_gib == 0) {
      device.unsliceable = "it has less than 1 GiB of memory";
    } else if (device.cores < 4 * step) {
      device.unsliceable = absl::StrCat("its ", device.cores, " CUs are too few to divide");
    } else if (IsDcu(device) && device.cores > kMaxVdcuCus) {
      device.unsliceable = absl::StrCat("a vDCU file cannot name all its ", device.cores, " CUs");
    }
  }

  const HostRoot& root_;
  const PciAddress& address_;
  const std::vector<const KfdNode*>& nodes_;
  const Maker& maker_;
  std::vector<Problem>& problems_;
  bool partitioned_ = false;
};

}  // namespace

std::vector<Card> DescribeCards(const HostRoot& root, const KfdTopology& topology, Serials& serials,
                                std::vector<Problem>& problems) {
  const NodesByCard groups = GroupNodes(root, topology, problems);
  Serials::Scan scan;
  for (const auto& [address, nodes] : groups) {
    for (const KfdNode* node : nodes) scan.emplace(SerialOf(*node), address);
  }
  serials.Saw(scan);
  std::vector<Card> cards;
  for (const auto& group : groups) {
    std::vector<Problem> own;
    cards.push_back(CardReader(root, group, own).Read(topology, groups, serials));
    for (const Problem& each : own) {
      problems.push_back(Problem::OfServedCard(group.first, each.text));
    }
  }
  return cards;
}

std::vector<Device> CurrentDevices(const HostRoot& root, const Card& card) {
  const Maker& maker = *FindMaker(card.nodes.front().vendor_id);
  const std::string version = DriverVersion(root, maker);
  std::vector<Device> devices = card.devices;
  for (size_t i = 0; i < devices.size(); ++i) {
    const KfdNode& node = card.nodes[i];
    devices[i].driver_version = version;
    devices[i].device_nodes =
        DeviceNodes(root, maker, node, i == 0 && node.location() == card.address);
  }
  return devices;
}

bool NamesCard(const std::set<DeviceId>& ids, const Card& card, const Serials& serials) {
  // A partition's id is its card's with a suffix, so it sorts right after that.
  return std::ranges::any_of(serials.IdsOf(card.address), [&](const DeviceId& name) {
    if (!card.partitioned) return ids.contains(name);
    const auto id = ids.lower_bound(name);
    return id != ids.end() && absl::StartsWith(id->str(), name.str());
  });
}

}  // namespace accelslice::hip
