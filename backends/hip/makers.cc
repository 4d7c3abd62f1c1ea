#include "backends/hip/makers.h"

#include <utility>

#include "backends/hip/names.h"

namespace accelslice::hip {
namespace {

// Products that differ only in their PCI revision share a row.
constexpr Product kAmdProducts[] = {
    {0x66a1, "MI50/MI60"},
    {0x6860, "MI25"},
    {0x738c, "MI100"},
    {0x73a1, "Radeon PRO V620"},
    {0x73a3, "Radeon PRO W6800"},
    {0x73bf, "Radeon RX 6800/6900"},
    {0x7408, "MI250X"},
    {0x740c, "MI250/MI250X"},
    {0x740f, "MI210"},
    {0x7410, "MI210 VF"},
    {0x7448, "Radeon PRO W7900"},
    {0x744c, "Radeon RX 7900"},
    {0x745e, "Radeon PRO W7800"},
    {0x747e, "Radeon RX 7700/7800"},
    {0x74a0, "MI300A"},
    {0x74a1, "MI300X"},
    {0x74a2, "MI308X"},
    {0x74a5, "MI325X"},
    {0x74b5, "MI300X VF"},
    {0x74b9, "MI325X VF"},
    {0x7550, "Radeon RX 9070"},
    {0x75a0, "MI350X"},
    {0x75a3, "MI355X"},
};

constexpr Product kHygonProducts[] = {
    {0x55b7, "Z100L"}, {0x6210, "K100_AI"}, {0x62b7, "K100"}, {0x6320, "BW150"}, {0x6370, "BW100"},
};

constexpr const char* kAmdModules[] = {"amdgpu"};
constexpr const char* kAmdNodes[] = {kKfdNode};
constexpr const char* kHygonModules[] = {"hycu", "hydcu"};
constexpr const char* kHygonNodes[] = {kKfdNode, "/dev/mkfd"};

constexpr Maker kMakers[] = {
    {kAmdVendorId, "AMD GPU", "amd.com/gpu", kAmdModules, kAmdNodes, kAmdProducts},
    {kHygonVendorId, "Hygon DCU", "hygon.com/dcu", kHygonModules, kHygonNodes, kHygonProducts},
};

}  // namespace

std::span<const Maker> Makers() { return kMakers; }

const Maker* FindMaker(uint64_t vendor_id) {
  for (const Maker& maker : kMakers) {
    if (std::cmp_equal(maker.vendor_id, vendor_id)) return &maker;
  }
  return nullptr;
}

}  // namespace accelslice::hip
