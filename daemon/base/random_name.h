// Names that are never used twice. Thread-safe.
#pragma once

#include <sys/random.h>

#include <cstdlib>
#include <string>

#include "absl/strings/escaping.h"

namespace accelslice {

// `bytes` random bytes, at most 256, in hexadecimal.
inline std::string RandomName(size_t bytes) {
  std::string random(bytes, '\0');
  // A request of this size is never cut short.
  if (getrandom(random.data(), bytes, 0) < 0) std::abort();
  return absl::BytesToHexString(random);
}

}  // namespace accelslice
