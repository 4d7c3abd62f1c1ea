// Where the simulated kunlun driver keeps what the stand-in library reports.
#pragma once

#include <string>

namespace accelslice::sim::xpu {

inline constexpr int kMostDevices = 32;
inline constexpr char kVersionFile[] = "/.sim/kunlun/version";
// A file for each function, named by its address: "<node> <minor> <MiB> <power> <serial>".
inline constexpr char kFunctions[] = "/.sim/kunlun/functions";

// A card's "state", its "split", its uncorrected "ecc" errors, and "busy" if a process has it open.
inline std::string CardFile(const std::string& card, const std::string& name) {
  return "/.sim/kunlun/cards/" + card + "/" + name;
}

// A line of "<pid on the host> <MiB> <percent>" for each process that uses the function.
inline std::string ProcessesFile(const std::string& function) {
  return "/.sim/kunlun/processes/" + function;
}

}  // namespace accelslice::sim::xpu
