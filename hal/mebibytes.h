// An amount of device memory, typed so that bytes, MiB and GiB cannot be mixed up.
#pragma once

#include <compare>
#include <cstdint>

namespace accelslice {

// A device that reports more is garbled, and would overflow a Planner's arithmetic.
inline constexpr int64_t kMaxDeviceBytes = int64_t{1} << 48;

class Mebibytes {
 public:
  constexpr Mebibytes() = default;
  constexpr explicit Mebibytes(int64_t count) : count_(count) {}
  static constexpr Mebibytes FromBytes(uint64_t bytes) {
    return Mebibytes(static_cast<int64_t>(bytes >> 20));
  }
  static constexpr Mebibytes FromGib(int64_t gib) { return Mebibytes(gib * 1024); }

  constexpr int64_t count() const { return count_; }
  constexpr uint64_t bytes() const { return static_cast<uint64_t>(count_) << 20; }
  constexpr int NearestGib() const { return static_cast<int>((count_ + 512) / 1024); }

  constexpr auto operator<=>(const Mebibytes&) const = default;
  constexpr Mebibytes operator+(Mebibytes other) const { return Mebibytes(count_ + other.count_); }
  constexpr Mebibytes operator-(Mebibytes other) const { return Mebibytes(count_ - other.count_); }
  constexpr Mebibytes& operator+=(Mebibytes other) { return *this = *this + other; }

 private:
  int64_t count_ = 0;
};

}  // namespace accelslice
