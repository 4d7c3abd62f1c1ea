// The kubelet's pod-resources API, which knows pods by name and the order of their containers. It
// answers with too little for a while after a restart, so absence from it proves nothing.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/kubelet/checkpoint.h"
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

  // Those pods of an answer that have the first id of one of `assignments`. The question is asked
  // no earlier than `since`. Callers that arrive together share one, because the kubelet refuses
  // calls in quick succession.
  absl::StatusOr<std::vector<ListedPod>> Holders(std::span<const Assignment> assignments,
                                                 Clock::time_point since);
  // Asks, for what that does to the kubelet.
  absl::Status Ask();

 private:
  absl::Status Update(Clock::time_point since) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Call(v1::PodList& reply) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string socket_;
  Mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point asked_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const v1::PodList> answer_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
