// Finds the nodes' daemons, and reads their status through the API server's proxy. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/http_client.h"
#include "daemon/kubectl/pod_progress.h"
#include "proto/status.pb.h"

namespace accelslice {

struct NodeReport {
  std::string name;
  absl::StatusOr<api::Status> status;  // All its text is untrusted.
};
using NodeReports = std::vector<NodeReport>;

class Fleet {
 public:
  struct Options {
    std::string daemon_namespace;  // Empty for any.
    int host_service_port = 9410;
    Duration node_timeout = std::chrono::seconds(3);
  };

  // `api_server` needs no credentials.
  Fleet(HttpTarget api_server, Options options)
      : client_(std::move(api_server)), options_(std::move(options)) {}

  // The named nodes, or without names those that have a daemon and match the label selector. A
  // daemon that does not answer is no failure, but it is one if the user may ask none of them.
  absl::StatusOr<NodeReports> Read(const std::vector<std::string>& names = {},
                                   const std::string& selector = "");
  absl::StatusOr<api::Status> ReadNode(const std::string& name);
  absl::StatusOr<PodProgress> GetPod(const std::string& name_space, const std::string& name);

 private:
  // A place where a node's status may be.
  struct Address {
    std::string description;
    absl::StatusOr<std::string> path;
    // The node may rather be between two pods, so the user need not have the right to ask there.
    bool is_guess = false;
  };
  using Addresses = std::multimap<std::string, Address>;  // By node.

  absl::StatusOr<std::string> Get(const std::string& path, Duration timeout);
  absl::Status ForEachItem(const std::string& path,
                           const std::function<void(nlohmann::json&)>& visit);
  absl::StatusOr<Addresses> FindDaemonPods(const std::string& only_node);
  absl::StatusOr<api::Status> FetchStatus(const std::string& node, const Address& address);
  absl::StatusOr<api::Status> FetchStatus(const std::string& node, const Addresses& addresses);

  HttpClient client_;
  const Options options_;
};

}  // namespace accelslice
