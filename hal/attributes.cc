#include "hal/attributes.h"

#include "absl/strings/numbers.h"

namespace accelslice {

Attributes& Attributes::Set(absl::string_view key, const absl::AlphaNum& value) {
  values_.insert_or_assign(std::string(key), std::string(value.Piece()));
  return *this;
}

bool Attributes::Has(absl::string_view key) const { return values_.contains(key); }

std::string Attributes::Text(absl::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

int64_t Attributes::Number(absl::string_view key, int64_t fallback) const {
  const auto found = values_.find(key);
  int64_t number = 0;
  return found != values_.end() && absl::SimpleAtoi(found->second, &number) ? number : fallback;
}

}  // namespace accelslice
