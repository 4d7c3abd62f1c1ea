// The kubelet's pod-resources API, which knows pods by name and the order of their containers. It
// answers with too little for a while after a restart, so absence from it proves nothing.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/system/mutex.h"

namespace grpc {
class Channel;
}
namespace v1 {
class PodList;
}

namespace accelslice {

struct ListedPod {
  struct Container {
    std::string name;
    std::map<std::string, std::vector<std::string>> ids;  // By resource; sorted.
  };

  std::string name_space;
  std::string name;
  // Sidecars, then app containers. Ordinary init containers are not listed.
  std::vector<Container> containers;
};

// Thread-safe.
class PodResources {
 public:
  explicit PodResources(std::string socket) : socket_(std::move(socket)) {}

  // An answer to a question that was asked no earlier than `since`. Callers that arrive together
  // share one, because the kubelet refuses calls in quick succession.
  absl::StatusOr<std::shared_ptr<const std::vector<ListedPod>>> List(Clock::time_point since);

 private:
  absl::Status Ask(v1::PodList& reply) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string socket_;
  Mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point asked_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const std::vector<ListedPod>> answer_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
