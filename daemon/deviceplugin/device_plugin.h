// The device plugin as a whole: all that talks to the kubelet, wired together. Thread-safe.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/deviceplugin/allocator.h"
#include "daemon/deviceplugin/device_list_publisher.h"
#include "daemon/deviceplugin/plugin_server.h"
#include "daemon/deviceplugin/pod_garbage_collector.h"
#include "daemon/deviceplugin/pod_resolver.h"
#include "daemon/deviceplugin/pre_start_handler.h"
#include "daemon/deviceplugin/registrar.h"

namespace accelslice {

class DevicePlugin {
 public:
  struct Options {
    std::string device_plugin_directory;
    std::string pod_resources_socket;
    std::string cgroup_root;
    HostRoot runtime_root;
    // Both are null without API access.
    NodeStatusPatcher* patcher = nullptr;
    WatchedPods watched_pods;
  };

  // Tells the ledger which devices the kubelet's checkpoint reserves. Once the loop runs, the ids
  // that the ledger holds are listed at once, whether or not the hardware has been scanned.
  DevicePlugin(Loop& loop, const Options& options, const LiveConfig& config, Ledger& ledger,
               const SchedulerMode& mode, UnreadSpecs& unread, Problems& problems);

  // OK once the hardware of `backends` backends is listed, and every resource has a live stream.
  absl::Status Ready(size_t backends) const;
  PluginStatus Status() const;

  WaitingPods& waiting_pods() { return waiting_; }
  DeviceListPublisher& publisher() { return publisher_; }

 private:
  std::vector<ResourceStatus> Resources() const;
  void Publish(const std::string& resource, const DeviceList& list);

  mutable Mutex mutex_;
  std::map<std::string, int> allocatable_ ABSL_GUARDED_BY(mutex_);

  WaitingPods waiting_;
  Allocator allocator_;
  PodResolver resolver_;
  PodQueue queue_;
  PreStartHandler pre_start_;
  DeviceListPublisher publisher_;
  PodGarbageCollector collector_;
  Registrar registrar_;
  PluginServer server_;  // Last, since its calls use the others.
};

}  // namespace accelslice
