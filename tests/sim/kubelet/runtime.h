// The step of a container runtime that turns device-plugin replies into a container's edits.
//
// Like containerd, it looks CDI names up in a cache, and a miss does not refill it. A thread does
// that after each change to the directory, opening every file under the lock that a lookup takes.
// A directory that is missing is looked for again only by the next lookup. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/mutex.h"
#include "hal/files.h"
#include "proto/device_plugin.pb.h"
#include "tests/sim/kubelet/pod.h"

namespace accelslice::sim {

class Runtime {
 public:
  explicit Runtime(std::string cdi_dir);
  ~Runtime();

  // Applies the replies, the container's own variables, and then the CDI devices that the replies
  // name, in their order. Fails unless each name is defined by exactly one file in the cache, with
  // at least one edit.
  absl::StatusOr<ContainerView> CreateContainer(
      const std::vector<v1beta1::ContainerAllocateResponse>& replies,
      const std::map<std::string, std::string>& own_env = {});

  // From now on CDI names are ignored, as by containerd 1.7 without enable_cdi.
  void DisableCdi();

  // Between the two, no file is opened, as on a node whose runtime is busy.
  void Pause();
  void Resume();

  // The names of the files in the cache.
  std::vector<std::string> CachedFiles() const;

 private:
  struct SpecFile;

  void FollowChanges();
  void WatchDirectory() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RefillCache() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status ApplyCdiDevices(const std::vector<std::string>& wanted, ContainerView& view);

  const std::string cdi_dir_;
  const FileDescriptor inotify_;
  const FileDescriptor stop_;

  mutable Mutex mutex_;
  std::map<std::string, std::unique_ptr<SpecFile>> cache_ ABSL_GUARDED_BY(mutex_);  // By name.
  int watch_ ABSL_GUARDED_BY(mutex_) = -1;
  bool paused_ ABSL_GUARDED_BY(mutex_) = false;
  bool cdi_enabled_ ABSL_GUARDED_BY(mutex_) = true;

  std::thread thread_;
};

}  // namespace accelslice::sim
