#include "backends/hip/makers.h"

#include <algorithm>
#include <utility>

#include "backends/hip/names.h"

namespace accelslice::hip {
namespace {

constexpr bool kCountsErrors = true;

// Products that differ only in their PCI revision share a row.
constexpr Product kAmdProducts[] = {
    {0x66a1, "MI50/MI60"},
    {0x6860, "MI25"},
    {0x738c, "MI100", kCountsErrors},
    {0x73a1, "Radeon PRO V620"},
    {0x73a3, "Radeon PRO W6800"},
    {0x73bf, "Radeon RX 6800/6900"},
    {0x7408, "MI250X", kCountsErrors},
    {0x740c, "MI250/MI250X", kCountsErrors},
    {0x740f, "MI210", kCountsErrors},
    {0x7410, "MI210 VF"},
    {0x7448, "Radeon PRO W7900"},
    {0x744c, "Radeon RX 7900"},
    {0x745e, "Radeon PRO W7800"},
    {0x747e, "Radeon RX 7700/7800"},
    {0x74a0, "MI300A", kCountsErrors},
    {0x74a1, "MI300X", kCountsErrors},
    {0x74a2, "MI308X", kCountsErrors},
    {0x74a5, "MI325X", kCountsErrors},
    {0x74b5, "MI300X VF"},
    {0x74b9, "MI325X VF"},
    {0x7550, "Radeon RX 9070"},
    {0x75a0, "MI350X", kCountsErrors},
    {0x75a3, "MI355X", kCountsErrors},
};

constexpr Product kHygonProducts[] = {
    {0x55b7, "Z100L"},        {0x55c7, "Z200SM_71"},  {0x55d7, "Z200SM_71_S"},
    {0x61a7, "K500SM_B"},     {0x61b7, "K500SM"},     {0x61c7, "K500SM_B"},
    {0x61d7, "K500SM"},       {0x61e7, "K500SM"},     {0x6210, "K100_AI"},
    {0x6211, "K100_LC_E_AI"}, {0x6212, "K100_LC_AI"}, {0x6213, "K100_AI_i"},
    {0x62a0, "K500SM_AI"},    {0x62b0, "K500SM_AI"},  {0x62b7, "K100"},
    {0x62c7, "K100-LC"},      {0x6310, "BW200"},      {0x6311, "BW200_LC"},
    {0x631a, "BW1000_H"},     {0x6320, "BW150"},      {0x6321, "BW100_LC"},
    {0x632a, "BW151"},        {0x6330, "BW500SM"},    {0x6360, "BW10"},
    {0x636a, "BW11"},         {0x6370, "BW100"},      {0x637a, "BW101"},
    {0x6423, "BW1500B"},      {0x6430, "BW1100"},     {0x6431, "BW1000_LC"},
    {0x6436, "BW3000B"},      {0x6437, "BW3000B_LC"},
};

constexpr const char* kAmdModules[] = {"amdgpu"};
constexpr const char* kHygonModules[] = {"hycu", "hydcu"};
constexpr const char* kHygonNodes[] = {"/dev/mkfd"};

constexpr Maker kMakers[] = {
    {kAmdVendorId, "AMD GPU", "amd.com/gpu", kAmdModules, {}, kAmdProducts},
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

const Product* FindProduct(const Maker& maker, uint64_t device_id) {
  const auto product = std::ranges::find(maker.products, device_id, &Product::device_id);
  return product == maker.products.end() ? nullptr : &*product;
}

}  // namespace accelslice::hip
