// What the stand-ins share for the libraries that are modelled on NVIDIA's NVML.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "tests/sim/hardware/stand_in.h"

namespace accelslice::sim::stand_in {

// Each library has its own number for an unknown error.
enum Result {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kAlreadyInitialized = 5,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kTimeout = 10,
  kLost = 15,
};

// Points to a PCI address.
using Handle = const std::string*;

// A handle for each address in the host's `directory`, in order. Handles stay safe to use for good.
static inline std::vector<Handle> ListHandles(const std::string& directory) {
  static std::set<std::string> addresses;
  std::vector<Handle> handles;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(HostPath(directory), missing)) {
    const std::string name = entry.path().filename();
    if (name.find(':') != std::string::npos) handles.push_back(&*addresses.insert(name).first);
  }
  std::ranges::sort(handles, [](Handle a, Handle b) { return *a < *b; });
  return handles;
}

inline int CopyText(const std::string& text, char* buffer, unsigned length) {
  if (text.size() >= length) return kInsufficientSize;
  std::copy_n(text.c_str(), text.size() + 1, buffer);
  return kSuccess;
}

}  // namespace accelslice::sim::stand_in
