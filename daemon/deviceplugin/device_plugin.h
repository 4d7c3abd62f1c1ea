// The device plugin as a whole: all that talks to the kubelet, wired together and running from
// Start to destruction. Its other methods are thread-safe.
#pragma once

#include <map>
#include <optional>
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
    NodeStatusPatcher* patcher = nullptr;  // Null without API access.
  };

  struct Resource {
    std::string name;
    int allocatable = 0;
    bool connected = false;
    int registrations = 0;
  };

  // Tells the ledger what the kubelet's checkpoint promises.
  DevicePlugin(const Options& options, const LiveConfig& config, Ledger& ledger,
               const SchedulerMode& mode, Problems& problems);
  ~DevicePlugin();

  // Offers the ids that the ledger holds at once, whether or not the hardware has been seen.
  void Start();

  // OK once the hardware of `backends` backends is on offer, and every resource has a live stream.
  absl::Status Ready(size_t backends) const;
  std::vector<Resource> Resources() const;
  std::vector<WaitingPod> Waiting() const { return pre_start_.Waiting(); }
  const CallStats& calls() const { return server_->calls(); }
  // As in advertiser.h.
  void Republish() { publisher_.Republish(); }
  bool Settled() const { return publisher_.settled(); }

 private:
  void Publish(const std::string& resource, const DeviceList& list);

  mutable Mutex mutex_;
  std::map<std::string, int> allocatable_ ABSL_GUARDED_BY(mutex_);

  Alarm streams_changed_;
  Allocator allocator_;
  PodResolver resolver_;
  PreStartHandler pre_start_;
  DeviceListPublisher publisher_;
  PodGarbageCollector collector_;
  const Options options_;
  Problems& problems_;
  std::optional<PluginServer> server_;
  std::optional<Registrar> registrar_;
};

}  // namespace accelslice
