// Named facts about a device or a slice, such as a render minor or a CU mask. Most keys are private
// to one backend. A slice's attributes are stored, so their keys are part of the state format.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace accelslice {

class Attributes {
 public:
  using Map = std::map<std::string, std::string, std::less<>>;

  // Takes text or a number.
  Attributes& Set(absl::string_view key, const absl::AlphaNum& value);

  bool Has(absl::string_view key) const;
  // Empty if the key is absent.
  std::string Text(absl::string_view key) const;
  // `fallback` if the key is absent or holds no number.
  int64_t Number(absl::string_view key, int64_t fallback = 0) const;

  const Map& all() const { return values_; }
  bool operator==(const Attributes&) const = default;

 private:
  Map values_;
};

}  // namespace accelslice
