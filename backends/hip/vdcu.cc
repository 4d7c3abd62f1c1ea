#include "backends/hip/vdcu.h"

#include <array>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

constexpr int kCusPerMask = 64;
constexpr size_t kMasks = kMaxVdcuCus / kCusPerMask;

std::vector<absl::string_view> Values(absl::string_view text, absl::string_view key) {
  std::vector<absl::string_view> values;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::ConsumePrefix(&line, key) && absl::ConsumePrefix(&line, ":")) {
      values.push_back(absl::StripAsciiWhitespace(line));
    }
  }
  return values;
}

absl::Status Bad(absl::string_view text, absl::string_view key) {
  const std::vector<absl::string_view> values = Values(text, key);
  if (values.empty()) return absl::DataLossError(absl::StrCat("it has no ", key));
  return absl::DataLossError(
      absl::StrCat("it has a bad ", key, " ", Excerpt(absl::StrJoin(values, ", "))));
}

absl::StatusOr<int> Number(absl::string_view text, absl::string_view key, absl::string_view unit) {
  std::vector<absl::string_view> values = Values(text, key);
  int number = 0;
  if (values.size() != 1 || !absl::ConsumeSuffix(&values.front(), unit) ||
      !absl::SimpleAtoi(values.front(), &number) || number < 0) {
    return Bad(text, key);
  }
  return number;
}

absl::StatusOr<std::vector<int>> Cus(absl::string_view text) {
  std::vector<int> cus;
  if (Number(text, "cu_count", "").value_or(-1) == 0) return cus;
  const std::vector<absl::string_view> masks = Values(text, "cu_mask");
  for (int first = 0; const absl::string_view mask : masks) {
    uint64_t bits = 0;
    if (!absl::SimpleHexAtoi(mask, &bits)) return Bad(text, "cu_mask");
    for (int bit = 0; bit < kCusPerMask; ++bit) {
      if ((bits >> bit & 1) != 0) cus.push_back(first + bit);
    }
    first += kCusPerMask;
  }
  if (cus.empty() || masks.size() > kMasks) return Bad(text, "cu_mask");
  return cus;
}

}  // namespace

std::string ContainerVdcuPath(int index) {
  return absl::StrCat("/etc/vdev/docker/vdev", index, ".conf");
}

std::string FormatVdcu(const PciAddress& card, const Vdcu& vdcu, int index) {
  std::array<uint64_t, kMasks> masks = {};
  for (const int cu : vdcu.cus) masks.at(cu / kCusPerMask) |= uint64_t{1} << (cu % kCusPerMask);
  return absl::StrFormat(
      "PciBusId: %s\ncu_mask: 0x%016x\ncu_mask: 0x%016x\ncu_count: %d\nmem: %d MiB\n"
      "device_id: %d\nvdev_id: %d\npipe_id: %d\nenable: 1\n",
      card.ToString(), masks[0], masks[1], vdcu.cus.size(), vdcu.memory.count(), index, index,
      vdcu.pipe);
}

absl::StatusOr<PciAddress> ParseVdcuCard(absl::string_view text) {
  const std::vector<absl::string_view> values = Values(text, "PciBusId");
  if (values.empty()) return Bad(text, "PciBusId");
  return PciAddress::Parse(values.front());
}

absl::StatusOr<Vdcu> ParseVdcu(absl::string_view text) {
  ASSIGN_OR_RETURN(const std::vector<int> cus, Cus(text));
  ASSIGN_OR_RETURN(const int memory, Number(text, "mem", "MiB"));
  ASSIGN_OR_RETURN(const int pipe, Number(text, "pipe_id", ""));
  return Vdcu{cus, Mebibytes(memory), pipe};
}

}  // namespace accelslice::hip
