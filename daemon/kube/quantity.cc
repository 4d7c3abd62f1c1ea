#include "daemon/kube/quantity.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace accelslice {
namespace {

constexpr absl::string_view kBinarySuffixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
constexpr absl::string_view kDecimalSuffixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

// A suffix multiplies by 1024 and by 10, each to a power.
struct Powers {
  int binary = 0;
  int64_t decimal = 0;
};

std::optional<Powers> PowersOf(absl::string_view suffix) {
  for (int i = 0; i < std::ssize(kBinarySuffixes); ++i) {
    if (suffix == kBinarySuffixes[i]) return Powers{.binary = i};
  }
  for (int i = 0; i < std::ssize(kDecimalSuffixes); ++i) {
    if (suffix == kDecimalSuffixes[i]) return Powers{.decimal = 3 * i - 9};
  }
  int exponent = 0;
  if ((suffix[0] != 'e' && suffix[0] != 'E') || !absl::SimpleAtoi(suffix.substr(1), &exponent))
    return std::nullopt;
  return Powers{.decimal = exponent};
}

}  // namespace

std::optional<Quantity> ParseQuantity(absl::string_view text) {
  absl::ConsumePrefix(&text, "+");
  std::string digits(text.substr(0, text.find_first_not_of("0123456789.")));
  std::optional<Powers> powers = PowersOf(text.substr(digits.size()));
  if (!powers) return std::nullopt;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    powers->decimal -= static_cast<int64_t>(digits.size() - point);
  }
  absl::uint128 value = 0;
  if (!absl::SimpleAtoi(digits, &value)) return std::nullopt;

  for (; powers->binary > 0; --powers->binary)
    value = std::min(value, absl::Uint128Max() >> 10) << 10;
  for (; powers->decimal > 0 && value > 0 && value < kLargest; --powers->decimal) value *= 10;
  bool whole = true;
  for (; powers->decimal < 0 && value > 0; ++powers->decimal) {
    whole &= value % 10 == 0;
    value /= 10;
  }
  return Quantity{static_cast<int64_t>(std::min<absl::uint128>(value + (whole ? 0 : 1), kLargest)),
                  whole};
}

std::string FormatQuantity(int64_t value) {
  size_t power = 0;
  for (; value != 0 && value % 1024 == 0; value /= 1024) ++power;
  return absl::StrCat(value, kBinarySuffixes[power]);
}

}  // namespace accelslice
