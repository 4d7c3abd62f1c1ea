// The commands of the accelslice program, and the flags that they share.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/base/log.h"
#include "daemon/config/reloader.h"
#include "daemon/deviceplugin/hami/hami_pools.h"

namespace accelslice {

enum class Output { kTable, kJson };

struct Flags {
  std::string AdminSocket() const { return state_dir + "/admin.sock"; }
  // The usual one lies in the kubelet's root directory, as the pod-resources directory does.
  std::string PluginRegistryDir() const {
    if (!plugin_registry_dir.empty()) return plugin_registry_dir;
    return (std::filesystem::path(pod_resources_socket) / "../../plugins_registry")
        .lexically_normal();
  }
  std::string FeaturesDir() const {
    if (!features_dir.empty()) return features_dir;
    return HostRoot(host_root).Path("/etc/kubernetes/node-feature-discovery/features.d");
  }

  std::string host_root = "/";
  std::string runtime_root;  // Empty for the host root.
  std::string cgroup_root = "/sys/fs/cgroup";
  std::string device_plugin_dir = "/var/lib/kubelet/device-plugins";
  std::string pod_resources_socket = "/var/lib/kubelet/pod-resources/kubelet.sock";
  std::string plugin_registry_dir;  // Empty for the usual one.
  std::string cdi_dir = "/var/run/cdi";
  std::string features_dir;  // Empty for the usual one, under the host root.
  std::string state_dir = "/var/lib/accelslice";
  std::string listen = "127.0.0.1:9410";
  std::string config;
  std::string flags_file;
  std::string reason;
  std::string report;  // Empty for none.
  bool write = false;
  bool force = false;
  std::chrono::seconds timeout{};  // Zero for none.
  std::string operand;             // The word after the command, for those that take one.
  Scheduler scheduler = Scheduler::kDefault;
  std::string node_name;
  std::string kubeconfig;  // Empty for the pod's service account.
  bool take_over = false;
  Output output = Output::kTable;
  LogFormat log_format = LogFormat::kText;
  LogLevel log_level = LogLevel::kInfo;

  // Which of a daemon's two addresses the user named.
  bool state_dir_given = false;
  bool listen_given = false;
};

// The file that --config names, or the defaults. The node's labels are those that its daemon saw
// last.
inline absl::StatusOr<Config> LoadConfig(const Flags& flags, std::span<const Backend> backends) {
  if (flags.config.empty()) return Config();
  return LoadConfig(flags.config, backends,
                    {flags.node_name, ReadLastGood(flags.state_dir).labels});
}

inline ConfigSource ConfigSourceOf(const Flags& flags, std::span<const Backend> backends) {
  return {flags.config, flags.state_dir, flags.node_name, backends};
}

// As LoadConfig, but with the last good file in place of a bad one.
inline absl::StatusOr<Config> StartingConfig(const Flags& flags,
                                             std::span<const Backend> backends) {
  return flags.config.empty() ? Config() : LoadStartingConfig(ConfigSourceOf(flags, backends));
}

// Runs the daemon until SIGTERM or SIGINT.
absl::Status Serve(const Flags& flags);
// Runs one backend's Driver for the daemon that started this process.
absl::Status Work(const Flags& flags);
// Returns once the kubelet has a device list for each resource that a pod holds.
absl::Status AwaitRegistration(const Flags& flags);
// Takes one look at the hardware, and changes nothing.
absl::Status PrintDevices(const Flags& flags);
// Checks what the daemon needs of the node, and changes nothing. Fails if a check does.
absl::Status Doctor(const Flags& flags);
// Tries the hardware as the daemon would use it. Fails if a check does.
absl::Status SelfTest(const Flags& flags);
// Prints what Volcano and HAMi must be told of the hardware found.
absl::Status PrintSchedulerConfig(const Flags& flags);
// Each tells the running daemon, through its admin socket.
absl::Status Cordon(const Flags& flags);
absl::Status Uncordon(const Flags& flags);
absl::Status Dismiss(const Flags& flags);
// Cordons a device, evicts its pods, and waits until they have left it.
absl::Status Drain(const Flags& flags);
// Asks the running daemon.
absl::Status PrintStatus(const Flags& flags);
// Removes what a daemon that is gone has left on the node.
absl::Status Cleanup(const Flags& flags);

// The whole command line of `kubectl accelslice`. Returns the exit status.
int RunKubectlPlugin(int argc, char** argv);

}  // namespace accelslice
