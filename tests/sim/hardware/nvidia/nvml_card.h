// What the two halves of the stand-in for NVML share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/sim/hardware/nvidia/state.h"
#include "tests/sim/hardware/nvml_like.h"

// Several simulated hosts can be loaded into one process, each with its own copy.
#pragma GCC visibility push(hidden)

namespace accelslice::sim::stand_in {

inline constexpr int kNotSupported = 3;
inline constexpr int kNotFound = 6;
inline constexpr int kWrongVersion = 25;

struct Process {
  unsigned pid = 0;
  uint64_t mebibytes = 0;
  unsigned percent = 0;
  unsigned instance_start = 0;
};

struct Gpu {
  std::string File(const std::string& name) const { return nvidia::CardFile(address, name); }
  bool Has(const std::string& setting) const;
  std::vector<std::string> Words(const std::string& file) const;
  std::vector<Process> Processes() const;

  std::string address;
  unsigned minor = 0;
  uint64_t mebibytes = 0;
  uint64_t reserved_mebibytes = 0;
  unsigned cores = 0;
  std::string uuid;
  std::string name;
};

// The result of `action`, unless the card cannot be asked. Blocks while it hangs.
int With(Handle handle, const std::function<int(const Gpu&)>& action);

// Likewise for a MIG device, whose size and use `action` gets in MiB.
int WithMigMemory(const void* device, const std::function<int(uint64_t, uint64_t)>& action);

// Stores `value`, and succeeds.
template <typename Out, typename Value>
int Give(Out* out, const Value& value) {
  *out = value;
  return kSuccess;
}

template <typename Struct>
bool IsVersion2(const Struct* given) {
  return given->version == (sizeof(Struct) | 2U << 24);
}

}  // namespace accelslice::sim::stand_in

#pragma GCC visibility pop
