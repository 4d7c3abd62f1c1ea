// What the configuration files of containerd and CRI-O say about CDI and the default runtime.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/host_root.h"

namespace accelslice {

struct RuntimeConfig {
  // Empty where it depends on the runtime's release, which the files do not give.
  std::optional<bool> cdi;
  std::string cdi_section;  // Where enable_cdi belongs; empty if the runtime has no such switch.
  std::vector<std::string> spec_dirs = {"/etc/cdi", "/var/run/cdi"};
  // The setting device_ownership_from_security_context.
  bool gives_nodes_to_user = false;
  std::string crio_version;  // Of the CRI-O that runs; empty if it is not known.
  std::string default_handler = "runc";
  // By handler: its program, or else its shim, where the files name one.
  std::map<std::string, std::string> programs;
  std::map<std::string, std::string> shims;
};

// By the host's path of the main file. Leaves out a containerd that does not serve Kubernetes.
std::map<std::string, absl::StatusOr<RuntimeConfig>> ReadRuntimeConfigs(const HostRoot& root);

}  // namespace accelslice
