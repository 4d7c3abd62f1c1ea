// Makes text from outside safe to show on one line of a terminal.
#pragma once

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "hal/utf8.h"

namespace accelslice {

// Escapes control characters, and those that turn the direction of text or break its line. Unlike
// absl::CHexEscape, it leaves quotes and other UTF-8 readable.
inline std::string Printable(absl::string_view text) {
  std::string printable;
  for (const char32_t c : utf8::utf8to32(ValidUtf8(text))) {
    if (c < 0x20 || c == 0x7f) {
      printable += absl::CHexEscape(std::string(1, static_cast<char>(c)));
    } else if ((c >= 0x80 && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
               (c >= 0x2066 && c <= 0x2069)) {
      absl::StrAppend(&printable, "\\u", absl::Hex(uint32_t{c}, absl::kZeroPad4));
    } else {
      utf8::append(c, std::back_inserter(printable));
    }
  }
  return printable;
}

}  // namespace accelslice
