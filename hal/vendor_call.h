// What a call into a vendor's C library gives back: a return code, and text in a fixed buffer.
#pragma once

#include <cstring>
#include <span>
#include <string>

#include "absl/status/status.h"

namespace accelslice {

struct ReturnCode {
  int code;
  absl::StatusCode status;
  const char* meaning;
};

// OK for 0, else "<function> returned <code> (<meaning>)". A code that is not `known` is kUnknown.
absl::Status StatusOf(const char* function, int code, std::span<const ReturnCode> known);

// A library need not end a full buffer with a zero.
template <size_t kSize>
std::string TextOf(const char (&buffer)[kSize]) {
  return {buffer, strnlen(buffer, kSize)};
}

}  // namespace accelslice
