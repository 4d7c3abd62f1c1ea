// Finds the pod behind a set of ids from the kubelet's own records, and never guesses. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "daemon/deviceplugin/allocator.h"
#include "daemon/deviceplugin/scheduler_mode.h"
#include "daemon/kubelet/checkpoint.h"
#include "daemon/kubelet/pod_resources.h"

namespace accelslice {

class PodResolver {
 public:
  struct View {
    // The snapshot has the checkpoint's reservations.
    std::shared_ptr<const Snapshot> snapshot;
    std::shared_ptr<const Checkpoint> checkpoint;
    // The ledger's, from before the checkpoint was read. The kubelet had recorded every pod that
    // was prepared by then, so one that the checkpoint lacks has ended.
    uint64_t generation = 0;
  };

  // `resend` must repeat one of our lists to the kubelet.
  PodResolver(const std::string& device_plugin_directory, std::string pod_resources_socket,
              Ledger& ledger, const Allocator& allocator, std::function<void()> resend);

  // Reads the checkpoint, and tells the ledger which devices it reserves.
  absl::StatusOr<View> Sync();
  // Makes the kubelet drop ended pods from its checkpoint, and write it again, soon.
  absl::Status RefreshCheckpoint();

  // The UID of the pod that was last given exactly `ids`. kNotFound while the checkpoint lags.
  absl::StatusOr<std::string> Owner(const Checkpoint& checkpoint, const std::string& resource,
                                    std::vector<std::string> ids) const;
  // Those of `assignments` that are for our resources.
  std::vector<Assignment> Ours(std::span<const Assignment> assignments) const;
  // Completes a pod's assignments from the kubelet's list of pods.
  absl::StatusOr<PodRecord> Describe(const std::string& pod_uid, std::vector<Assignment> ours);

 private:
  Mutex sync_mutex_;  // So that the ledger never gets an older checkpoint after a newer one.
  CheckpointFile checkpoint_;
  std::shared_ptr<const Checkpoint> synced_ ABSL_GUARDED_BY(sync_mutex_);
  const std::string pod_resources_socket_;
  Ledger& ledger_;
  const Allocator& allocator_;
  const std::function<void()> resend_;
};

}  // namespace accelslice
