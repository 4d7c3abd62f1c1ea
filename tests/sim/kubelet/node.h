// A Kubernetes node in a temporary directory: simulated hardware, the stand-in kubelet and the real
// daemon, as a child process with every path pointed into that directory.
//   auto node = Node::Start({.profile = "mi210"});
// Use it from one thread; only kubelet() may be shared.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/status.pb.h"
#include "tests/sim/kubelet/kubelet.h"
#include "tests/sim/kubelet/process.h"

namespace accelslice::sim {

struct NodeSpec {
  std::string profile;  // One of accelslice-sim's; empty for a node without accelerators.
  std::string config;   // The configuration file's text; empty for none.
  std::vector<std::string> flags;  // Further flags for `accelslice serve`.
  CgroupLayout cgroups;
  int port = 0;  // Of the daemon's endpoint on loopback; 0 for any that is free.
};

struct HttpReply {
  int code = 0;
  std::string body;
};

struct CommandResult {
  int exit_status = 0;
  std::string output;
  std::string log;
};

class Node {
 public:
  // A node whose kubelet runs and whose daemon does not.
  static absl::StatusOr<std::unique_ptr<Node>> Create(NodeSpec spec);
  // Create, then StartDaemon.
  static absl::StatusOr<std::unique_ptr<Node>> Start(NodeSpec spec);
  ~Node();

  // Launch, then Adopt. A daemon that still runs is killed first.
  absl::Status StartDaemon();
  // Starts one more `accelslice serve`, or another command, and does not wait for it.
  absl::StatusOr<std::unique_ptr<Process>> Launch(const std::string& command = "serve") const;
  // Makes `daemon` the one that this object talks to, and waits until it is ready.
  absl::Status Adopt(std::unique_ptr<Process> daemon);
  // Waits until the daemon says it is ready and the kubelet has all its device lists.
  absl::Status AwaitReady();

  Kubelet& kubelet() { return *kubelet_; }
  // Null before the first Adopt.
  Process* daemon() { return daemon_.get(); }
  std::string Url() const;
  absl::StatusOr<HttpReply> Get(const std::string& path) const;
  absl::StatusOr<api::Status> Status() const;

  // Runs `accelslice` to its end, with the flags that point it at this node after `arguments`.
  absl::StatusOr<CommandResult> Command(std::vector<std::string> arguments) const;
  // Writes a profile's hardware into the host root.
  absl::Status Install(const std::string& profile) const;
  // `fault` is a command of accelslice-sim, such as "fail" or "heal".
  absl::Status Inject(const std::string& fault, const std::string& pci_address) const;

  std::string config_file() const { return directory_ + "/config.yaml"; }
  std::string host_root() const { return directory_ + "/host"; }
  std::string device_plugin_dir() const { return directory_ + "/plugins"; }
  std::string cdi_dir() const { return directory_ + "/cdi"; }
  std::string state_dir() const { return directory_ + "/state"; }
  std::string cgroup_root() const { return directory_ + "/cgroup"; }

 private:
  Node(NodeSpec spec, std::string directory);

  std::string pod_resources_socket() const { return directory_ + "/pod-resources/kubelet.sock"; }
  std::vector<std::string> CommandLine(std::vector<std::string> arguments) const;

  const NodeSpec spec_;
  const std::string directory_;
  std::unique_ptr<Kubelet> kubelet_;
  std::unique_ptr<Process> daemon_;
  int port_ = 0;
};

}  // namespace accelslice::sim
