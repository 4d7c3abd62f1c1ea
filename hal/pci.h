// PCI addresses, and the functions on the host's bus.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hal/host_root.h"

namespace accelslice {

struct PciAddress {
  // Takes "0000:63:00.0" in either letter case, or "63:00.0" for domain 0.
  static absl::StatusOr<PciAddress> Parse(absl::string_view text);

  // As sysfs spells it.
  std::string ToString() const;
  // "/sys/bus/pci/devices/<address>", followed by "/<entry>" if one is given.
  std::string SysfsPath(absl::string_view entry = "") const;

  auto operator<=>(const PciAddress&) const = default;

  uint32_t domain = 0;
  uint32_t bus = 0;
  uint32_t device = 0;
  uint32_t function = 0;
};

// The function's NUMA node, if sysfs knows it.
std::optional<int> ReadNumaNode(const HostRoot& root, const PciAddress& address);

struct PciFunction {
  PciAddress address;
  int vendor_id = 0;
  int device_id = 0;
  int class_code = 0;  // 24 bits, such as 0x030000.
};

// Lists the bus cheaply: a function's ids are read once, when it first appears. Not thread-safe.
class PciBus {
 public:
  explicit PciBus(HostRoot root) : root_(std::move(root)) {}

  // The vendor's functions in address order. One whose ids cannot be read is left out.
  std::vector<PciFunction> Functions(int vendor_id);

 private:
  HostRoot root_;
  std::map<PciAddress, PciFunction> known_;
};

}  // namespace accelslice
