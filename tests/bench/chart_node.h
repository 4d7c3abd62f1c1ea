// A simulated node whose daemon runs as the Helm chart runs it: with API access, a configuration
// file to follow, and its state on a real disk. It is used like a pointer to the Node.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "tests/bench/api_server.h"
#include "tests/sim/kubelet/node.h"

namespace accelslice::sim {

class ChartNode {
 public:
  // As Node's. Both fail if the build directory, which takes the state, is not on a disk.
  static absl::StatusOr<ChartNode> Create(NodeSpec spec);
  static absl::StatusOr<ChartNode> Start(NodeSpec spec);

  Node& operator*() const { return *parts_->node; }
  Node* operator->() const { return parts_->node.get(); }
  ApiServer& api() const { return parts_->api; }

  // Starts the pod, and tells the API server.
  absl::Status Run(const Pod& pod) const;
  // Proves that the daemon's API access works.
  absl::Status AwaitWatch() const;

 private:
  struct Parts {
    ~Parts();

    ApiServer api;
    std::string disk_directory;
    std::unique_ptr<Node> node;
  };

  std::unique_ptr<Parts> parts_ = std::make_unique<Parts>();
};

}  // namespace accelslice::sim
