// What a fuzz target defines, and how it reports a broken promise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer sets the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace accelslice {

inline void Require(bool holds, const char* promise) {
  if (holds) return;
  std::cerr << "broken: " << promise << '\n';
  std::abort();
}

}  // namespace accelslice
