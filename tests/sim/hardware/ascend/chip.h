// A simulated chip as the stand-in for libdcmi.so reads it from the files of state.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/sim/hardware/ascend/dcmi_layouts.h"

namespace accelslice::sim::ascend {

inline constexpr int kBadArgument = -8001;
inline constexpr int kInternal = -8005;
inline constexpr int kNoDevice = -8008;
inline constexpr int kNotReady = -8012;
inline constexpr int kUnsupported = -8255;

struct Chip {
  // Empty if it is off the bus.
  static std::optional<Chip> Load(int number);

  bool is_310() const { return name == "310"; }
  bool is_310p() const { return name.starts_with("310P"); }
  bool is_910b() const { return name.starts_with("910B"); }
  bool is_910c() const { return name == "Ascend910"; }
  bool is_950() const { return name.starts_with("Ascend950"); }
  // Such a chip is on a PCIe card, and has DDR in place of HBM.
  bool inference() const { return is_310() || is_310p(); }

  std::string File(const std::string& file) const;
  int CardId() const;
  std::vector<Process> Processes() const;
  // The chip's own system takes some even when it is idle.
  uint64_t UsedMib() const;

  int number = 0;  // Of its directory.
  std::string name;
  uint32_t board = 0, cores = 0, cpus = 0, memory = 0, logic_id = 0, physical_id = 0, bus = 0;
  uint64_t serial = 0;
};

bool Exists(const std::string& path);
// The host-wide files. A missing setting is 0.
std::string StateFile(const std::string& name);
int Setting(const std::string& name);

}  // namespace accelslice::sim::ascend
