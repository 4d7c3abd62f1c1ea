#include "hal/vendor_call.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace accelslice {

absl::Status StatusOf(const char* function, int code, std::span<const ReturnCode> known) {
  if (code == 0) return absl::OkStatus();
  const std::string message = absl::StrCat(function, " returned ", code);
  const auto row = std::ranges::find(known, code, &ReturnCode::code);
  if (row == known.end()) return absl::UnknownError(message);
  return {row->status, absl::StrCat(message, " (", row->meaning, ")")};
}

}  // namespace accelslice
