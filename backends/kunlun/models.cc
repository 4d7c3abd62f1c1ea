#include "backends/kunlun/models.h"

#include <algorithm>

#include "backends/kunlun/names.h"

namespace accelslice::kunlun {
namespace {

constexpr int kBaidu = 0x1d22;
constexpr int kKunlunxin = 0x2057;
constexpr int kAny = -1;

constexpr Split kKl2Splits[] = {{3, 2}, {2, 3}};
constexpr Split kKl3Splits[] = {{4, 3}, {2, 6}};

constexpr Chip kKl2 = {"KL2", 8, kKl2Splits};
constexpr Chip kKl3 = {"KL3", 12, kKl3Splits, true, 1};
constexpr Chip kOther;

struct Row {
  int device_id;
  int subsystem_device;
  Model model;
};

// A device id means the same under either vendor id.
constexpr Row kModels[] = {
    {0x3684, 0, {"K100/K200", &kOther}},     {0x3684, 1, {"R200", &kKl2, true}},
    {0x3684, 2, {"R100", &kOther}},          {0x3684, 3, {"R300", &kKl2, true}},
    {0x3684, 4, {"R200-8F", &kKl2, true}},   {0x3684, 5, {"R200-8FS", &kKl2, true}},
    {0x3684, 6, {"R420", &kOther}},          {0x3684, 7, {"RG800", &kKl2, true}},
    {0x3684, 8, {"RG800-PRO", &kKl2, true}}, {0x3688, kAny, {"P800 OAM", &kKl3, true, true}},
    {0x3686, kAny, {"P800 PCIe", &kKl3}},    {0x3687, kAny, {"P800", &kKl3}},
    {0x3689, kAny, {"P800", &kKl3}},
};

}  // namespace

std::vector<PciFunction> XpuFunctions(PciBus& bus) {
  std::vector<PciFunction> functions = bus.Functions(kBaidu);
  // Baidu's id is also on hardware that is no XPU.
  std::erase_if(functions, [](const PciFunction& it) { return it.device_id >> 8 != 0x36; });
  std::ranges::copy(bus.Functions(kKunlunxin), std::back_inserter(functions));
  std::ranges::sort(functions, {}, &PciFunction::address);
  return functions;
}

Model FindModel(const HostRoot& root, const PciFunction& function) {
  const int64_t subsystem =
      root.ReadNumber(function.address.SysfsPath("subsystem_device")).value_or(kAny);
  for (const Row& row : kModels) {
    if (row.device_id == function.device_id &&
        (row.subsystem_device == kAny || row.subsystem_device == subsystem)) {
      return row.model;
    }
  }
  return {.chip = &kOther};
}

const Chip& ChipOf(const Device& device) {
  for (const Chip* chip : {&kKl2, &kKl3}) {
    if (device.attributes.Text(kChip) == chip->name) return *chip;
  }
  return kOther;
}

}  // namespace accelslice::kunlun
