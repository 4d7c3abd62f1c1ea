// The doctor's checks of the node. None changes the node or talks to another process.
#pragma once

#include <string>

#include "daemon/doctor/finding.h"
#include "daemon/ledger/snapshot.h"
#include "hal/host_root.h"

namespace accelslice {

Findings CheckDrivers(const Snapshot& snapshot);
// Where a socket is not at the given path, looks for it in the usual places under `root`.
Findings CheckKubelet(const HostRoot& root, const std::string& device_plugin_dir,
                      const std::string& pod_resources_socket);
Findings CheckCgroups(const std::string& cgroup_root);
// CDI and the default runtime, for each container runtime that is configured under `root`.
Findings CheckRuntimes(const HostRoot& root, const std::string& cdi_dir);
// Whether a container that does not run as root can open the nodes of a whole device.
Findings CheckNodePermissions(const HostRoot& root, const Snapshot& snapshot);
Findings CheckRivals(const std::string& device_plugin_dir, const Snapshot& snapshot);
Findings CheckStateDirectory(const std::string& state_dir);

}  // namespace accelslice
