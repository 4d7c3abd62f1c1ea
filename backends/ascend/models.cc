#include "backends/ascend/models.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "backends/ascend/names.h"

namespace accelslice::ascend {
namespace {

constexpr int kVendorId = 0x19e5;
constexpr int kDeviceIds[] = {0xd100, 0xd500, 0xd801, 0xd802, 0xd803, 0xd806};
constexpr uint32_t k910CBoards[] = {0x81, 0x83, 0xb0, 0xb1, 0xb2, 0xb3, 0xb4, 0xd1, 0xd3};

constexpr const char* kNodes[] = {"/dev/devmm_svm", "/dev/hisi_hdc", "/dev/dvpp_cmdlist"};
constexpr const char* k950Nodes[] = {"/dev/hisi_hdc"};
constexpr const char* kUnifiedBusNodes[] = {"/dev/uburma", "/dev/ummu"};

constexpr FamilyFacts kFamilies[] = {
    // Family, resource, has vNPUs, power by card, nodes, directories of nodes.
    {Family::k310, k310Resource, false, true, kNodes},
    {Family::k310P, k310PResource, true, true, kNodes},
    {Family::k910A, k910Resource, true, false, kNodes},
    {Family::k910B, k910Resource, true, false, kNodes},
    {Family::k910C, k910Resource, true, false, kNodes},
    {Family::k950, k950Resource, false, false, k950Nodes, kUnifiedBusNodes},
};

constexpr Template k310P[] = {
    {"vir01", 1, 1},
    {"vir02", 2, 2},
    {"vir02_1c", 2, 1},
    {"vir04", 4, 4},
    {"vir04_4c_dvpp", 4, 4, Media::kAll},
    {"vir04_3c", 4, 3},
    {"vir04_3c_ndvpp", 4, 3, Media::kNone},
};
constexpr Template k910A[] = {{"vir02", 2, 1}, {"vir04", 4, 1}, {"vir08", 8, 3}, {"vir16", 16, 7}};
constexpr Template k910B2[] = {{"vir06_1c_16g", 6, 1}, {"vir12_3c_32g", 12, 3}};
constexpr Template k910B3[] = {{"vir05_1c_16g", 5, 1}, {"vir10_3c_32g", 10, 3}};
constexpr Template k910B4[] = {
    {"vir05_1c_8g", 5, 1},
    {"vir10_4c_16g_m", 10, 4, Media::kAll},
    {"vir10_3c_16g", 10, 3},
    {"vir10_3c_16g_nm", 10, 3, Media::kNone},
};

// The driver chooses a 910B's templates by its board, whatever the chip's name and size.
struct Boards {
  std::span<const Template> templates;
  std::span<const uint32_t> ids;
};
constexpr uint32_t k910B2Boards[] = {0x13, 0x30, 0x31, 0x39, 0x3a, 0x43, 0x50, 0x51};
constexpr uint32_t k910B3Boards[] = {0x10, 0x12, 0x32, 0x38, 0x3b, 0x3e, 0x42, 0x53};
constexpr uint32_t k910B4Boards[] = {0x11, 0x28, 0x29, 0x33, 0x34, 0x37,
                                     0x3c, 0x3d, 0x40, 0x41, 0x52, 0x54};
constexpr Boards k910BBoards[] = {
    {k910B2, k910B2Boards}, {k910B3, k910B3Boards}, {k910B4, k910B4Boards}};

// A 30-core 910A counts as the memory that its templates can reach. A 910B or 910C has 16 ids, but
// each stands for a PCI function, and only the first eight of those are sure to exist.
constexpr Variant kVariants[] = {
    // Name, family, GiB, AI cores, AI CPUs, templates, places, AI cores in a vGroup, vNPUs' GiB.
    {"310P-24g", Family::k310P, 24, 8, 7, k310P, 8, 2},
    {"310P-48g", Family::k310P, 48, 8, 7, k310P, 8, 2},
    {"910A-30c-16g", Family::k910A, 15, 30, 14, k910A, 16},
    {"910A-30c-32g", Family::k910A, 30, 30, 14, k910A, 16},
    {"910A-32c-16g", Family::k910A, 16, 32, 14, k910A, 16},
    {"910A-32c-32g", Family::k910A, 32, 32, 14, k910A, 16},
    {"910B2", Family::k910B, 64, 24, 6, k910B2, 8},
    {"910B3", Family::k910B, 64, 20, 7, k910B3, 8},
    {"910B4", Family::k910B, 32, 20, 7, k910B4, 8},
    {"910B4-64g", Family::k910B, 64, 20, 7, k910B4, 8, 1, 32},
    {"910C-20c", Family::k910C, 64, 20, 7, k910B3, 8},
    {"910C-24c", Family::k910C, 64, 24, 6, k910B2, 8},
};

bool StartsWithThenDigit(absl::string_view text, absl::string_view prefix) {
  return absl::ConsumePrefix(&text, prefix) && !text.empty() && absl::ascii_isdigit(text[0]);
}

// A board that is newer than the table may take any.
bool BoardTakes(uint32_t board_id, const Variant& variant) {
  if (variant.family != Family::k910B) return true;
  for (const auto& [templates, ids] : k910BBoards) {
    if (std::ranges::count(ids, board_id) > 0) return templates.data() == variant.templates.data();
  }
  return true;
}

}  // namespace

const Template* Variant::FindTemplate(absl::string_view template_name) const {
  const auto found = std::ranges::find(templates, template_name, &Template::name);
  return found == templates.end() ? nullptr : &*found;
}

const FamilyFacts& FactsOf(Family family) {
  return *std::ranges::find(kFamilies, family, &FamilyFacts::family);
}

std::span<const Variant> Variants() { return kVariants; }

std::optional<Family> FindFamily(absl::string_view chip_name, uint32_t board_id) {
  if (absl::StartsWith(chip_name, "Ascend950")) return Family::k950;
  if (std::ranges::count(k910CBoards, board_id) > 0) return Family::k910C;
  if (absl::StartsWith(chip_name, "310P") || absl::StartsWith(chip_name, "I2")) {
    return Family::k310P;
  }
  if (absl::StartsWith(chip_name, "310B")) return std::nullopt;
  if (absl::StartsWith(chip_name, "310")) return Family::k310;
  // A bare "910B" is of the first generation.
  if (StartsWithThenDigit(chip_name, "910B") || StartsWithThenDigit(chip_name, "A2G")) {
    return Family::k910B;
  }
  if (absl::StartsWith(chip_name, "910")) return Family::k910A;
  return std::nullopt;
}

// The driver keeps some memory back: a 24 GiB 310P reports 21 GiB.
const Variant* FindVariant(Family family, uint32_t board_id, int ai_cores, Mebibytes memory) {
  const Variant* found = std::ranges::find_if(kVariants, [&](const Variant& variant) {
    return variant.family == family && BoardTakes(board_id, variant) &&
           variant.ai_cores == ai_cores &&
           std::abs(variant.nominal_gib - memory.NearestGib()) <= variant.nominal_gib / 4;
  });
  return found == std::end(kVariants) ? nullptr : found;
}

const Variant* VariantOf(const Device& device) {
  const std::string name = device.attributes.Text(kVariant);
  const Variant* found = std::ranges::find(kVariants, absl::string_view(name), &Variant::name);
  return found == std::end(kVariants) ? nullptr : found;
}

std::vector<PciAddress> NpusOn(PciBus& bus) {
  std::vector<PciAddress> npus;
  for (const PciFunction& function : bus.Functions(kVendorId)) {
    if (std::ranges::count(kDeviceIds, function.device_id) > 0) npus.push_back(function.address);
  }
  return npus;
}

}  // namespace accelslice::ascend
