// What a fuzz target defines, and how it reports a broken invariant.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer sets the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace accelslice {

inline void Require(bool holds, const char* invariant) {
  if (holds) return;
  std::cerr << "broken: " << invariant << '\n';
  std::abort();
}

}  // namespace accelslice
