// Makes text from outside safe to show on one line of a terminal.
#pragma once

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/string_view.h"

namespace accelslice {

// Escapes control characters. Unlike absl::CHexEscape, it leaves quotes and UTF-8 readable.
inline std::string Printable(absl::string_view text) {
  std::string printable;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      printable += absl::CHexEscape({&c, 1});
    } else {
      printable += c;
    }
  }
  return printable;
}

}  // namespace accelslice
