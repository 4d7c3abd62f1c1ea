// A stand-in for the kubelet's device manager, with the habits that make a plugin's job hard:
// resources and ids in no fixed order, ids reused within a pod, a checkpoint that keeps ended pods
// and a pod list that is empty after a restart. It retries nothing; the caller does.
// Thread-safe, except that Start, Stop and Restart must not overlap.
#pragma once

#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "tests/sim/kubelet/checkpoint.h"
#include "tests/sim/kubelet/plugins.h"
#include "tests/sim/kubelet/pod.h"
#include "tests/sim/kubelet/pod_cgroups.h"
#include "tests/sim/kubelet/runtime.h"

namespace accelslice::sim {

class KubeletServer;

class Kubelet {
 public:
  struct Options {
    std::string device_plugin_dir;
    std::string pod_resources_socket;
    std::string cdi_dir;
    std::string cgroup_root;
    CgroupLayout cgroups;
  };

  explicit Kubelet(Options options);
  ~Kubelet();

  // Deletes every socket in the device-plugin directory, then serves.
  absl::Status Start();
  // Pods keep running, but the kubelet knows of none until Readmit or the next Admit.
  void Stop();
  absl::Status Restart();
  // Hears from the API server again. Fails if a pod's ids are not all listed as healthy, for which
  // a real kubelet would end the pod.
  absl::Status Readmit();

  // Allocates for all the pod's containers, one pod at a time, and makes its cgroup.
  absl::Status Admit(const Pod& pod);
  // Records a running pod as if an earlier plugin had answered for `entry`.
  absl::Status Seed(const Pod& pod, PodDevicesEntry entry);
  // Takes over the checkpoint of an earlier kubelet, whose pods still run. Call before any Admit.
  absl::Status LoadCheckpoint(const std::string& text,
                              const std::map<std::string, Pod>& pods_by_uid);
  // Calls PreStartContainer for each container in turn, and creates it. May be repeated.
  absl::StatusOr<PodView> StartPod(const std::string& name);
  absl::StatusOr<PodView> Run(const Pod& pod);

  // The pod's processes end, and its cgroup stays behind, empty.
  absl::Status EndProcesses(const std::string& name);
  // The kubelet drops the pod while its processes still run.
  absl::Status ForceDelete(const std::string& name);
  // The kubelet drops the pod and removes its cgroup.
  absl::Status Delete(const std::string& name);

  // While set, the checkpoint file holds only the first half of its text.
  absl::Status CutOffCheckpoint(bool cut_off);

  Plugins& plugins() { return plugins_; }
  Runtime& runtime() { return runtime_; }
  // How many pod-resources calls have been answered.
  int list_calls() const;

 private:
  struct PodRecord {
    Pod pod;
    std::string uid;
    bool active = true;
  };

  absl::StatusOr<PodDevicesEntry> Allocate(const std::string& resource, int count,
                                           const std::set<std::string>& reusable);
  absl::StatusOr<v1::ListPodResourcesResponse> List();
  void OnListing();
  absl::StatusOr<PodRecord> Find(const std::string& name) const;
  template <typename Range>
  std::vector<std::ranges::range_value_t<Range>> Shuffled(const Range& items);

  std::string NewUid() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetEndedPods() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WriteCheckpoint() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  static constexpr double kListBurst = 10;
  static constexpr double kListsPerSecond = 100;

  const Options options_;
  const PodCgroups cgroups_;
  Runtime runtime_;

  Mutex admission_mutex_;
  mutable Mutex mutex_;
  // For pod UIDs and every order that the kubelet leaves open. Its seed is fixed.
  std::mt19937 random_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, PodRecord> pods_ ABSL_GUARDED_BY(mutex_);                        // By name.
  std::map<std::string, std::vector<PodDevicesEntry>> entries_ ABSL_GUARDED_BY(mutex_);  // By UID.
  bool any_ended_ ABSL_GUARDED_BY(mutex_) = false;  // Since ForgetEndedPods.
  bool knows_pods_ ABSL_GUARDED_BY(mutex_) = true;
  bool cut_off_checkpoint_ ABSL_GUARDED_BY(mutex_) = false;
  int list_calls_ ABSL_GUARDED_BY(mutex_) = 0;
  double list_allowance_ ABSL_GUARDED_BY(mutex_) = kListBurst;
  TimePoint last_list_ ABSL_GUARDED_BY(mutex_);

  // Last, because their threads use the members above.
  Plugins plugins_;
  std::unique_ptr<KubeletServer> server_;
};

}  // namespace accelslice::sim
