// Finds the pod behind a set of ids from the kubelet's own records, and never guesses. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "daemon/deviceplugin/allocator.h"
#include "daemon/deviceplugin/scheduler_mode.h"
#include "daemon/deviceplugin/waiting_pods.h"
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
              Ledger& ledger, const Allocator& allocator, const WaitingPods& waiting,
              std::function<void()> resend);

  // `listener` must be quick. It is called when Sync finds a change. Subscribe before threads
  // start.
  void Subscribe(std::function<void()> listener) { listener_ = std::move(listener); }

  // Reads the checkpoint, and tells the ledger which devices it reserves. A pod that can never
  // start reserves none.
  absl::StatusOr<View> Sync();
  // The checkpoint as it was last read; empty before that.
  std::shared_ptr<const Checkpoint> checkpoint() const;
  // Makes the kubelet drop ended pods from its checkpoint, and write it again, soon.
  absl::Status RefreshCheckpoint();

  // The UID of the pod that was last given exactly `ids`. kNotFound while the checkpoint lags.
  absl::StatusOr<std::string> Owner(const Checkpoint& checkpoint, const std::string& resource,
                                    std::vector<std::string> ids) const;
  // Those of `assignments` that are for our resources.
  std::vector<Assignment> Ours(std::span<const Assignment> assignments) const;
  // Completes a pod's assignments from the kubelet's list of pods.
  absl::StatusOr<PodRecord> Describe(const std::string& pod_uid, std::vector<Assignment> ours);
  // The same in two steps, for describing many pods from one list.
  absl::StatusOr<std::vector<ListedPod>> ListPods() const;
  absl::StatusOr<PodRecord> Describe(const std::string& pod_uid, std::vector<Assignment> ours,
                                     std::span<const ListedPod> pods) const;

 private:
  mutable Mutex
      sync_mutex_;  // So that the ledger never gets an older checkpoint after a newer one.
  CheckpointFile checkpoint_;
  std::shared_ptr<const Checkpoint> synced_ ABSL_GUARDED_BY(sync_mutex_) =
      std::make_shared<Checkpoint>();
  bool has_synced_ ABSL_GUARDED_BY(sync_mutex_) = false;
  std::set<std::string> never_starting_ ABSL_GUARDED_BY(sync_mutex_);
  const std::string pod_resources_socket_;
  Ledger& ledger_;
  const Allocator& allocator_;
  const WaitingPods& waiting_;
  const std::function<void()> resend_;
  std::function<void()> listener_ = [] {};
};

}  // namespace accelslice
