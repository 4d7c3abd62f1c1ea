// Finds the pod behind a set of ids from the kubelet's own records, and never guesses. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "daemon/kubelet/allocator.h"
#include "daemon/kubelet/checkpoint.h"
#include "daemon/kubelet/front_end.h"
#include "daemon/kubelet/pod_resources.h"

namespace accelslice {

class PodFinder {
 public:
  // `resend` must repeat one of our lists to the kubelet.
  PodFinder(const std::string& device_plugin_directory, std::string pod_resources_socket,
            const Allocator& allocator, std::function<void()> resend);

  absl::StatusOr<std::shared_ptr<const Checkpoint>> ReadCheckpoint() { return checkpoint_.Read(); }
  // Makes the kubelet drop ended pods from its checkpoint and write it again, soon.
  absl::Status RefreshCheckpoint();

  // The UID of the pod that was last given exactly `ids`. kNotFound while the checkpoint lags.
  absl::StatusOr<std::string> Owner(const Checkpoint& checkpoint, const std::string& resource,
                                    std::vector<std::string> ids) const;
  // Those of `assignments` that are for our resources.
  std::vector<Assignment> Ours(std::span<const Assignment> assignments) const;
  // Completes a pod's assignments from a list of pods no older than `since`.
  absl::StatusOr<PodRecord> Describe(const std::string& pod_uid, std::vector<Assignment> ours,
                                     Clock::time_point since);

 private:
  CheckpointFile checkpoint_;
  PodResources pod_resources_;
  const Allocator& allocator_;
  const std::function<void()> resend_;
};

}  // namespace accelslice
