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
  explicit PodResources(std::string socket);
  ~PodResources();

  // Sends the question for a coming call of Candidates, so that the caller can work meanwhile.
  void AskAhead(Clock::time_point since);

  // Those pods of an answer that may have the first id of one of `assignments`. The question is
  // asked no earlier than `since`. Callers that arrive together share one, because the kubelet
  // refuses calls in quick succession.
  absl::StatusOr<std::vector<ListedPod>> Candidates(std::span<const Assignment> assignments,
                                                    Clock::time_point since);
  // Asks, for what that does to the kubelet.
  absl::Status Ask(Clock::time_point since);

 private:
  class Question;

  bool Answered(Clock::time_point since) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Update(Clock::time_point since) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Does nothing while a question is open.
  void Send() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Receive() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string socket_;
  Mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Question> open_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Question> answered_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
