// Decides which devices the self-test may touch.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/cdi/spec_directory.h"
#include "daemon/kubelet/checkpoint.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice::selftest {

// What the node's files say is in use.
struct NodeUse {
  // The ledger as a daemon that started now would have it, with one backend's hardware.
  Snapshot With(std::shared_ptr<const BackendDevices> scanned) const;

  Records stored;
  Grants in_specs;  // Those that CDI files carry, which outlive a lost state file.
  Checkpoint checkpoint;
  NamedCordons node_cordons;
};

// Changes nothing, and needs no lock. A file that is missing holds nothing.
absl::StatusOr<NodeUse> ReadNodeUse(const std::string& state_dir, const SpecDirectory& specs,
                                    const std::string& device_plugin_dir);

// The paths of the live sockets of device plugins, which can hand a device out at any moment.
struct PluginSockets {
  std::vector<std::string> ours;
  std::vector<std::string> others;
};
PluginSockets FindPluginSockets(const std::string& device_plugin_dir);

// Fails if a pod holds any part of the device's card. No message names a pod, since it may end up
// in a report.
absl::Status CheckNotHeld(const Snapshot& snapshot, const Device& device);
// Also fails for a device with a partition, a process or a cordon. Where the processes are unknown,
// its memory in use stands in for them.
absl::Status CheckIdle(const Snapshot& snapshot, const Device& device);

}  // namespace accelslice::selftest
