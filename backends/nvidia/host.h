// What the driver has put on the host: its libraries and programs, and its device numbers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hal/backend.h"
#include "hal/container_edits.h"
#include "hal/pci.h"
#include "hal/shared_library.h"

namespace accelslice::nvidia {

// Without their audio functions, and without NVSwitches.
std::vector<PciAddress> GpusOn(PciBus& bus);

struct Installation {
  // The configured one, or else the first whose NVML loads: the host's own, that of the GPU
  // operator's container, or GKE's.
  static absl::StatusOr<Installation> Find(const HostRoot& root, const Settings& settings);

  // What a container needs of it, with each library under its soname.
  std::vector<Mount> Files(const HostRoot& root, const std::string& version) const;

  std::string prefix;
  std::string nvml;
  SharedLibrary library;
};

// The numbers that the kernel has given to the driver's character devices.
class DeviceNumbers {
 public:
  explicit DeviceNumbers(const HostRoot& root) : root_(root) {}

  std::optional<int> Major(const std::string& driver) const;
  // Of a MIG capability, such as "gpu0/gi1/access".
  std::optional<int> CapabilityMinor(const std::string& capability);

 private:
  HostRoot root_;
  std::string capabilities_;  // Fixed and long, so read once.
};

}  // namespace accelslice::nvidia
