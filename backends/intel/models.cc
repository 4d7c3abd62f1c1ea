#include "backends/intel/models.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace accelslice::intel {

Product FindProduct(int device_id) {
  static const Product kProducts[] = {
      {"Intel Data Center GPU Flex 170", {0x56c0, 0x56c2}, {1, 2, 4, 5, 8, 16}, {16000, 13542}},
      {"Intel Data Center GPU Flex 140", {0x56c1}, {1, 2, 3, 4, 6}, {5760, 4654}},
      {"Intel Data Center GPU Max 1550/1450", {0x0bd5, 0x0bd6, 0x0b69, 0x0bd0}},
      {"Intel Data Center GPU Max 1100", {0x0bd9, 0x0bda, 0x0bdb}},
      {"Intel Arc A770", {0x56a0}},
      {"Intel Arc A750", {0x56a1}},
      {"Intel Arc A580", {0x56a2}},
      {"Intel Arc A380", {0x56a5}},
      {"Intel Arc A310", {0x56a6}},
      {"Intel Arc B580", {0xe20b}},
      {"Intel Arc B570", {0xe20c}},
      {"Intel Arc Pro B50", {0xe212}},
      {"Intel Arc Pro B60", {0xe211}, {1, 2, 3, 4, 6, 8, 12}, {24192, 20504}},
      {"Intel Arc Pro B65", {0xe222}},
      {"Intel Arc Pro B70", {0xe223}},
  };
  // These have no name, because nodes already carry their ids in labels.
  static constexpr int kIrisXeIds[] = {0x9a40, 0x9a49, 0x46a6, 0x46a8, 0x46aa, 0xa7a0, 0xa7a1};
  for (const Product& product : kProducts) {
    if (std::ranges::count(product.device_ids, device_id) > 0) return product;
  }
  return {.name = absl::StrCat("0x", absl::Hex(device_id, absl::kZeroPad4)),
          .integrated = std::ranges::count(kIrisXeIds, device_id) > 0};
}

}  // namespace accelslice::intel
