// How the limiter tells a container's devices apart: by the PCI address that their runtime reports,
// which no variable of a program's changes.
#pragma once

#include <cstdint>
#include <cstring>

#include "hal/limiter.h"

namespace accelslice::limiter {

// One of the container's devices, counted from 0, or one of these.
using Device = uint32_t;
// What is allocated there counts against every device, and it reports the least of them.
inline constexpr Device kUnknownDevice = kMaxShares;
inline constexpr Device kUncapped = kMaxShares + 1;
inline constexpr size_t kDeviceValues = kUncapped + 1;

// In the order of its text, so that a shift drops the function and then the device.
constexpr uint64_t PciAddress(uint64_t domain, uint64_t bus, uint64_t device, uint64_t function) {
  return domain << 16 | bus << 8 | device << 3 | function;
}

// Consumes a number in base 10 or 16; zero if there is none. Under a new glibc, strtol would need
// that glibc.
inline uint64_t TakeNumber(const char*& text, int base) {
  uint64_t number = 0;
  for (size_t digits = strspn(text, base == 10 ? "0123456789" : "0123456789abcdefABCDEF");
       digits-- > 0; ++text) {
    number = base * number + (*text <= '9' ? *text - '0' : (*text | 0x20) - 'a' + 10);
  }
  return number;
}

// Consumes an address such as "0000:63:00.0". False if there is none.
inline bool TakePciAddress(const char*& text, uint64_t& address) {
  uint64_t parts[3];
  for (int i = 0; i < 3; ++i) {
    parts[i] = TakeNumber(text, 16);
    if (*text != "::."[i]) return false;
    ++text;
  }
  address = PciAddress(parts[0], parts[1], parts[2], TakeNumber(text, 16));
  return true;
}

}  // namespace accelslice::limiter
