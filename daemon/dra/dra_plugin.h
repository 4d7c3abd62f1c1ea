// The DRA front end as a whole, wired together. It sleeps until a device is given to DRA or a claim
// is held. From then on it keeps its socket, since the kubelet also unprepares claims that were
// refused, and their pods cannot end without an answer. Thread-safe.
#pragma once

#include <atomic>
#include <string>

#include "daemon/dra/claim_garbage_collector.h"
#include "daemon/dra/claim_preparer.h"
#include "daemon/dra/dra_server.h"
#include "daemon/dra/pool_publisher.h"
#include "daemon/dra/whole_device_warner.h"
#include "daemon/kubelet/dra_status.h"
#include "daemon/kubelet/plugin_sockets.h"

namespace accelslice {

// For a daemon that has no API access, and so no DraPlugin.
absl::Status CheckDraUnused(const Snapshot& snapshot);

class DraPlugin {
 public:
  struct Options {
    std::string node_name;
    std::string registry_directory;
    std::string cgroup_root;
    size_t backends = 0;  // How many are scanned.
  };

  // `cache` must be stopped before this is destroyed.
  DraPlugin(Loop& loop, const Options& options, const LiveConfig& config, Ledger& ledger, Api& api,
            ResourceApi& resources, ClusterCache& cache, UnreadSpecs& unread, Problems& problems);

  // OK if it is not needed, or once it is registered and has published its devices. A later outage
  // of the API server does not change that.
  absl::Status Ready() const;
  DraStatus Status() const;

  // Takes the pool away from the scheduler.
  void Withdraw();
  // Whether that has been tried, and no pod on its way here has yet to have its claims prepared.
  bool IsWithdrawn() const;

 private:
  void ObserveLedger();
  void ObserveRegistration(const absl::Status& verdict);
  // Makes the socket, and again if it is deleted. The kubelet finds it by itself.
  TimePoint KeepSocket(TimePoint now);
  absl::Status Registration() const;

  const std::string registry_directory_;
  const Ledger& ledger_;
  ClusterCache& cache_;
  Problems& problems_;
  std::atomic<bool> active_ = false;

  mutable Mutex mutex_;
  absl::Status registration_ ABSL_GUARDED_BY(mutex_) =
      absl::UnavailableError("the DRA driver has no socket yet");
  std::string socket_ ABSL_GUARDED_BY(mutex_);
  TimePoint registration_due_ ABSL_GUARDED_BY(mutex_);

  mutable WaitingClaims waiting_;
  ClaimProcesses processes_;
  ClaimPreparer preparer_;
  ClaimGarbageCollector collector_;
  WholeDeviceWarner warner_;
  PoolPublisher publisher_;
  PluginSockets sockets_;
  Loop::Task& socket_task_;
  DraServer server_;  // Last, since its calls use the others.
};

}  // namespace accelslice
