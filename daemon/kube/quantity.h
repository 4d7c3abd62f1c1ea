// Kubernetes' quantities, such as "16Gi", "16k", "500m" and "1e3".
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace accelslice {

struct Quantity {
  bool operator==(const Quantity&) const = default;

  int64_t value = 0;  // Rounded up and capped, as Kubernetes does.
  bool whole = true;  // It had no fraction.
};

// Empty if `text` is negative, or no quantity.
std::optional<Quantity> ParseQuantity(absl::string_view text);
// With the largest binary suffix that keeps it exact.
std::string FormatQuantity(int64_t value);

}  // namespace accelslice
