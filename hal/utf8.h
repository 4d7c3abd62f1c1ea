// JSON, metrics and pages must be UTF-8, and text from drivers and files need not be.
#pragma once

#include <utf8cpp/utf8.h>

#include <iterator>
#include <string>

#include "absl/strings/string_view.h"

namespace accelslice {

// Bytes that are not UTF-8 become U+FFFD.
inline std::string ValidUtf8(absl::string_view text) {
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

}  // namespace accelslice
