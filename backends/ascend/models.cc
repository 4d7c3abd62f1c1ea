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
constexpr int kDeviceIds[] = {0xd500, 0xd801, 0xd802, 0xd803};
constexpr uint32_t k910CBoards[] = {0x81, 0x83, 0xb0, 0xb1, 0xb2, 0xb3, 0xb4, 0xd1, 0xd3};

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

// A 30-core 910A counts as the memory that its templates can reach. A 910B or 910C has 16 ids, but
// each stands for a PCI function, and only the first eight of those are sure to exist.
constexpr Variant kVariants[] = {
    // Name, family, GiB, AI cores, AI CPUs, templates, places, AI cores in a vGroup.
    {"310P-24g", Family::k310P, 24, 8, 7, k310P, 8, 2},
    {"310P-48g", Family::k310P, 48, 8, 7, k310P, 8, 2},
    {"910A-30c-16g", Family::k910A, 15, 30, 14, k910A, 16},
    {"910A-30c-32g", Family::k910A, 30, 30, 14, k910A, 16},
    {"910A-32c-16g", Family::k910A, 16, 32, 14, k910A, 16},
    {"910A-32c-32g", Family::k910A, 32, 32, 14, k910A, 16},
    {"910B2", Family::k910B, 64, 24, 6, k910B2, 8},
    {"910B3", Family::k910B, 64, 20, 7, k910B3, 8},
    {"910B4", Family::k910B, 32, 20, 7, k910B4, 8},
    {"910C-20c", Family::k910C, 64, 20, 7, k910B3, 8},
    {"910C-24c", Family::k910C, 64, 24, 6, k910B2, 8},
};

bool StartsWithThenDigit(absl::string_view text, absl::string_view prefix) {
  return absl::ConsumePrefix(&text, prefix) && !text.empty() && absl::ascii_isdigit(text[0]);
}

}  // namespace

const Template* Variant::FindTemplate(absl::string_view template_name) const {
  const auto found = std::ranges::find(templates, template_name, &Template::name);
  return found == templates.end() ? nullptr : &*found;
}

std::span<const Variant> Variants() { return kVariants; }

std::optional<Family> FindFamily(absl::string_view chip_name, uint32_t board_id) {
  if (std::ranges::count(k910CBoards, board_id) > 0) return Family::k910C;
  if (absl::StartsWith(chip_name, "310P") || absl::StartsWith(chip_name, "I2")) {
    return Family::k310P;
  }
  // A bare "910B" is of the first generation.
  if (StartsWithThenDigit(chip_name, "910B") || StartsWithThenDigit(chip_name, "A2G")) {
    return Family::k910B;
  }
  if (absl::StartsWith(chip_name, "910")) return Family::k910A;
  return std::nullopt;
}

// The driver keeps some memory back: a 24 GiB 310P reports 21 GiB.
const Variant* FindVariant(Family family, int ai_cores, Mebibytes memory) {
  const Variant* found = std::ranges::find_if(kVariants, [&](const Variant& variant) {
    return variant.family == family && variant.ai_cores == ai_cores &&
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
