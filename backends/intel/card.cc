#include "backends/intel/card.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "backends/intel/models.h"
#include "backends/intel/names.h"
#include "backends/intel/sriov.h"
#include "hal/card_checks.h"
#include "hal/status.h"

namespace accelslice::intel {
namespace {

// Where every Intel processor has its GPU.
constexpr PciAddress kIntegratedAddress = {.device = 2};

struct Layout {
  std::vector<std::string> tiles;
  // Files that add up to the memory size. Upstream kernels lack them.
  std::vector<std::string> size_files;
};

std::vector<std::string> Entries(const HostRoot& root, const std::string& directory,
                                 absl::string_view prefix) {
  std::vector<std::string> paths =
      root.List(directory, prefix).value_or(std::vector<std::string>());
  for (std::string& path : paths) path.insert(0, directory + "/");
  return paths;
}

Product ReadProduct(const HostRoot& root, const PciAddress& card) {
  return FindProduct(static_cast<int>(root.ReadNumber(card.SysfsPath("device")).value_or(0)));
}

// A GT that is no tile exists only on integrated GPUs, which are never sliced.
Layout I915Layout(const HostRoot& root, const PciAddress& card) {
  const std::vector<std::string> cards = Entries(root, card.SysfsPath("drm"), "card");
  if (cards.empty()) return {};
  return {Entries(root, cards.front() + "/gt", "gt"), {cards.front() + "/lmem_total_bytes"}};
}

Layout XeLayout(const HostRoot& root, const PciAddress& card) {
  Layout layout{Entries(root, card.SysfsPath(), "tile")};
  for (const std::string& tile : layout.tiles) {
    layout.size_files.push_back(tile + "/physical_vram_size_bytes");
  }
  return layout;
}

struct KernelDriver {
  const char* name;
  const char* resource;
  absl::StatusOr<DrmAnswer> (*query)(const Ioctl&);
  Layout (*layout)(const HostRoot&, const PciAddress&);
};

constexpr KernelDriver kI915 = {"i915", kI915Resource, QueryI915, I915Layout};
constexpr KernelDriver kXe = {"xe", kXeResource, QueryXe, XeLayout};

// Lives no longer than its arguments.
class Examination {
 public:
  Examination(const HostRoot& root, Findings& findings)
      : root_(root),
        findings_(findings),
        device_(findings.device),
        card_(device_.pci_address),
        driver_(device_.resource == kXe.resource ? kXe : kI915),
        sriov_(root, card_) {}

  void Run(const NodeOpener& open, const Visit& visit) {
    device_.device_nodes = DrmNodes(root_, card_.SysfsPath());
    findings_.queried_memory = visit.queried_memory;
    if (!visit.spare) {
      Query(open);
      ReadSensors();
    }
    SetSize();
    if (visit.spare && device_.nominal_gib == 0 && !device_.integrated) {
      Query(open);
      SetSize();
    }
    if (device_.unsliceable.empty()) SetSplits();

    auto partitions = sriov_.Partitions();
    if (!partitions.ok()) {
      device_.health = Health::Unknown(std::string(partitions.status().message()));
      return;
    }
    device_.partitions = *std::move(partitions);
    if (device_.partitions.empty() && sriov_.ManuallyProvisioned())
      device_.attributes.Set(kManual, 1);
    device_.health = CheckHealth();
  }

 private:
  absl::StatusOr<DrmAnswer> Ask(const NodeOpener& open) const {
    if (device_.device_nodes.empty()) return absl::NotFoundError("it has no render node");
    ASSIGN_OR_RETURN(const Ioctl call, open(root_.Path(device_.device_nodes.front())));
    return driver_.query(call);
  }

  void Query(const NodeOpener& open) {
    const absl::StatusOr<DrmAnswer> answer = Ask(open);
    findings_.wedged = answer.ok() && answer->wedged;
    if (!answer.ok() || answer->wedged) {
      silence_ = answer.ok() ? "it is wedged" : std::string(answer.status().message());
    } else {
      findings_.queried_memory = Mebibytes::FromBytes(answer->total_bytes);
      if (answer->used_bytes > 0) {
        device_.readings.memory_used = Mebibytes::FromBytes(answer->used_bytes);
      }
    }
  }

  std::optional<int64_t> Number(const std::string& path) {
    const absl::StatusOr<int64_t> number = root_.ReadNumber(path);
    if (absl::IsDataLoss(number.status()))
      findings_.problems.push_back(Problem::OfServedCard(card_, number.status().message()));
    return number.ok() && *number >= 0 ? std::optional(*number) : std::nullopt;
  }

  void SetSize() {
    const Layout layout = driver_.layout(root_, card_);
    device_.attributes.Set(kTiles, std::max<size_t>(1, layout.tiles.size()));
    const std::optional<Mebibytes>& queried = findings_.queried_memory;
    device_.memory = queried ? *queried : ListedSize(layout);
    device_.nominal_gib = device_.memory.NearestGib();
    device_.integrated = device_.nominal_gib == 0 && (queried || LooksIntegrated());
    if (device_.integrated) {
      device_.unsliceable = "it is integrated, and has no memory of its own";
    } else if (device_.nominal_gib == 0) {
      device_.unsliceable = absl::StrCat("sysfs does not give its memory size, and ", silence_);
    } else {
      device_.unsliceable.clear();
    }
  }

  Mebibytes ListedSize(const Layout& layout) {
    Mebibytes size;
    for (const std::string& file : layout.size_files) {
      const int64_t bytes = Number(file).value_or(0);
      if (bytes <= kMaxDeviceBytes) size += Mebibytes::FromBytes(bytes);
    }
    return size;
  }

  // A virtual machine can have a discrete card at any address.
  bool LooksIntegrated() const {
    const Product product = ReadProduct(root_, card_);
    return product.integrated || (product.device_ids.empty() && card_ == kIntegratedAddress);
  }

  void SetSplits() {
    Product product = ReadProduct(root_, card_);
    const int64_t limit = std::min<int64_t>(sriov_.Limit(), device_.nominal_gib);
    std::erase_if(product.splits, [&](int count) { return count > limit; });
    // ECC takes its room from the card's size, so the size tells which pool applies.
    const auto pool = std::ranges::find_if(
        product.pools_mib, [&](int mib) { return Mebibytes(mib) <= device_.memory; });
    // A card that cannot be split into quarters is shared instead.
    if (pool == product.pools_mib.end() || std::ranges::count(product.splits, 4) == 0) return;
    device_.attributes.Set(kSplits, absl::StrJoin(product.splits, ",")).Set(kPoolMib, *pool);
  }

  void ReadSensors() {
    for (const std::string& hwmon : Entries(root_, card_.SysfsPath("hwmon"), "hwmon")) {
      // i915 adds a monitor for each GT beside the card's.
      if (root_.Read(hwmon + "/name").value_or("") != driver_.name) continue;
      for (const char* channel : {"2", "1"}) {
        if (const auto energy = Number(absl::StrCat(hwmon, "/energy", channel, "_input"))) {
          findings_.microjoules = energy;
        }
        if (const auto heat = Number(absl::StrCat(hwmon, "/temp", channel, "_input"))) {
          device_.readings.temperature_celsius = static_cast<double>(*heat) / 1e3;
        }
      }
    }
  }

  Health CheckHealth() const {
    if (root_.Exists(card_.SysfsPath("survivability_mode"))) {
      return Health::Unhealthy("it is in survivability mode; flash its firmware");
    }
    if (findings_.wedged) return Health::Unhealthy("it is wedged; rebind its driver or reset it");
    if (device_.device_nodes.empty()) return Health::Unhealthy("its driver made no render node");
    // A host root may lack /dev altogether, which says nothing against a card.
    const Health nodes = root_.Exists("/dev/dri") ? CheckNodes(root_, device_) : Health();
    return nodes.healthy() ? CheckLink() : nodes;
  }

  Health CheckLink() const {
    const std::string path = card_.SysfsPath("aer_dev_fatal");
    const absl::StatusOr<std::string> text = root_.Read(path);
    if (absl::IsNotFound(text.status())) return {};
    if (!text.ok()) return Health::Unknown(std::string(text.status().message()));
    for (absl::string_view line : absl::StrSplit(*text, '\n')) {
      uint64_t count = 0;
      if (!absl::ConsumePrefix(&line, "TOTAL_ERR_FATAL") || !absl::SimpleAtoi(line, &count))
        continue;
      return count == 0 ? Health() : Health::Unhealthy(absl::StrCat("fatal PCIe errors: ", count));
    }
    return Health::Unknown(
        absl::StrCat(root_.Path(path), " holds ", Excerpt(*text), ", not error counts"));
  }

  const HostRoot& root_;
  Findings& findings_;
  Device& device_;
  const PciAddress& card_;
  const KernelDriver& driver_;
  const Sriov sriov_;
  std::string silence_;  // Why the query gave no size.
};

}  // namespace

absl::StatusOr<Device> IdentifyCard(const HostRoot& root, const PciAddress& address) {
  ASSIGN_OR_RETURN(const std::string bound,
                   BoundDriver(root, address, "Intel GPU", std::array{kI915.name, kXe.name}));
  return Device{
      .id = DeviceId::FromAddress(kBackendName, address),
      .backend = kBackendName,
      .model = ReadProduct(root, address).name,
      .driver_version = root.Read("/sys/module/" + bound + "/version").value_or(""),
      .resource = (bound == kXe.name ? kXe : kI915).resource,
      .pci_address = address,
      .numa_node = ReadNumaNode(root, address),
  };
}

absl::StatusOr<Findings> ExamineCard(const HostRoot& root, const NodeOpener& open,
                                     const PciAddress& address, const Visit& visit) {
  ASSIGN_OR_RETURN(Device device, IdentifyCard(root, address));
  Findings findings{std::move(device)};
  Examination(root, findings).Run(open, visit);
  return findings;
}

}  // namespace accelslice::intel
