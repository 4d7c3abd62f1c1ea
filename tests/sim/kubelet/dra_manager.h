// A stand-in for the kubelet's plugin watcher and DRA manager, with their habits. It prepares a
// claim once for all its pods, and again only after a restart. As in 1.34, it then appends the new
// answer to the old. It retries nothing; the caller does. Thread-safe, but for Start and Stop.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "tests/sim/kubelet/control_plane.h"
#include "tests/sim/kubelet/runtime.h"

namespace accelslice::sim {

// An entry of a container's resources.claims, by the claim's own name.
struct ClaimUse {
  std::string claim;
  std::string request;
};

class DraManager {
 public:
  DraManager(std::string registry_directory, ControlPlane& control_plane, Runtime& runtime);
  ~DraManager();

  // Deletes the node's ResourceSlices, and registers every socket that it finds from now on.
  absl::Status Start();
  void Stop();
  // As if its checkpoint had been deleted.
  void ForgetClaims();

  // `claims` has the UIDs by name. All are in the namespace "default".
  absl::Status Prepare(const std::string& pod, const std::map<std::string, std::string>& claims,
                       Duration timeout = std::chrono::seconds(45));
  // Unprepares the claims that no other pod has.
  absl::Status Unprepare(const std::string& pod);
  // Asks the driver nothing. Fails, as the runtime does, if a device node is missing.
  absl::StatusOr<ContainerView> CreateContainer(const std::vector<ClaimUse>& uses);

  // The file name of the registered driver's socket; empty if there is none.
  std::string socket() const;
  // The last word of the health stream on the claim's first device, such as "HEALTHY".
  std::string HealthOf(const std::string& claim) const;

 private:
  class Driver;
  struct Device {
    std::set<std::string> requests;
    std::string name;
    std::vector<std::string> cdi_ids;
  };
  struct ClaimInfo {
    std::string uid;
    std::set<std::string> pods;
    bool prepared = false;
    std::vector<Device> devices;
  };

  void FollowSockets();
  absl::StatusOr<std::shared_ptr<Driver>> RegisteredDriver() const;

  const std::string directory_;
  ControlPlane& control_plane_;
  Runtime& runtime_;
  mutable Mutex mutex_;
  std::shared_ptr<Driver> driver_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, ClaimInfo> claims_ ABSL_GUARDED_BY(mutex_);  // By name.
  std::jthread watcher_;
};

}  // namespace accelslice::sim
