// Reads what the kernel counts for each DRM client, which is one opening of a device node. Upstream
// drivers give that in /proc/PID/fdinfo, and Intel's out-of-tree i915 in sysfs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "backends/intel/open_nodes.h"
#include "hal/host_root.h"
#include "hal/pci.h"

namespace accelslice::intel {

// The engines of one class, such as compute or copy.
struct Engines {
  std::optional<uint64_t> busy;    // For this client: cycles on xe, nanoseconds on i915.
  std::optional<uint64_t> cycles;  // All that have passed, on xe.
  uint64_t count = 1;
};

struct DrmClient {
  int pid = 0;
  std::optional<uint64_t> bytes;           // Resident in the device's own memory.
  std::map<std::string, Engines> engines;  // By class.
};

// By client id.
using DrmClients = std::map<uint64_t, DrmClient>;

// A client that several processes share goes to the lowest process id. No value if the kernel does
// not describe one of `files`. On xe this wakes the card, and may hang.
std::optional<DrmClients> ReadFdinfoClients(const HostRoot& root, const PciAddress& function,
                                            const std::set<OpenFile>& files);

// Asks the driver nothing, so this cannot hang.
bool ListsClientsInSysfs(const HostRoot& root, const PciAddress& function);

// No value if the function's driver lists no clients in sysfs. This may hang.
std::optional<DrmClients> ReadSysfsClients(const HostRoot& root, const PciAddress& function);

}  // namespace accelslice::intel
